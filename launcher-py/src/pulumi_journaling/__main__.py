from pulumi_journaling.launch import pulumi_journaling

pulumi_journaling()
