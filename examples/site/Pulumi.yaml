# Written by generate.go.
name: site
runtime: yaml
description: A static site of 301 files. A new edition updates every page and replaces every style sheet.

config:
  edition: {type: string, default: first}
  deployKey: {type: string, secret: true}
  files:delay: {value: 200ms}

outputs:
  edition: ${edition}

resources:
  key:
    type: files:File
    properties: {path: public/deploy.key, secretContent: "${deployKey} for the ${edition} edition"}

  style-0: {type: "files:File", properties: {pattern: "public/0/${edition}-*.css", content: "/* ${edition} edition */"}}
  page-0-0: {type: "files:File", properties: {path: public/0/0.txt, content: "${edition} edition, styled by ${style-0.path}"}}
  page-0-1: {type: "files:File", properties: {path: public/0/1.txt, content: "${edition} edition, styled by ${style-0.path}"}}
  page-0-2: {type: "files:File", properties: {path: public/0/2.txt, content: "${edition} edition, styled by ${style-0.path}"}}
  page-0-3: {type: "files:File", properties: {path: public/0/3.txt, content: "${edition} edition, styled by ${style-0.path}"}}
  page-0-4: {type: "files:File", properties: {path: public/0/4.txt, content: "${edition} edition, styled by ${style-0.path}"}}

  style-1: {type: "files:File", properties: {pattern: "public/1/${edition}-*.css", content: "/* ${edition} edition */"}}
  page-1-0: {type: "files:File", properties: {path: public/1/0.txt, content: "${edition} edition, styled by ${style-1.path}"}}
  page-1-1: {type: "files:File", properties: {path: public/1/1.txt, content: "${edition} edition, styled by ${style-1.path}"}}
  page-1-2: {type: "files:File", properties: {path: public/1/2.txt, content: "${edition} edition, styled by ${style-1.path}"}}
  page-1-3: {type: "files:File", properties: {path: public/1/3.txt, content: "${edition} edition, styled by ${style-1.path}"}}
  page-1-4: {type: "files:File", properties: {path: public/1/4.txt, content: "${edition} edition, styled by ${style-1.path}"}}

  style-2: {type: "files:File", properties: {pattern: "public/2/${edition}-*.css", content: "/* ${edition} edition */"}}
  page-2-0: {type: "files:File", properties: {path: public/2/0.txt, content: "${edition} edition, styled by ${style-2.path}"}}
  page-2-1: {type: "files:File", properties: {path: public/2/1.txt, content: "${edition} edition, styled by ${style-2.path}"}}
  page-2-2: {type: "files:File", properties: {path: public/2/2.txt, content: "${edition} edition, styled by ${style-2.path}"}}
  page-2-3: {type: "files:File", properties: {path: public/2/3.txt, content: "${edition} edition, styled by ${style-2.path}"}}
  page-2-4: {type: "files:File", properties: {path: public/2/4.txt, content: "${edition} edition, styled by ${style-2.path}"}}

  style-3: {type: "files:File", properties: {pattern: "public/3/${edition}-*.css", content: "/* ${edition} edition */"}}
  page-3-0: {type: "files:File", properties: {path: public/3/0.txt, content: "${edition} edition, styled by ${style-3.path}"}}
  page-3-1: {type: "files:File", properties: {path: public/3/1.txt, content: "${edition} edition, styled by ${style-3.path}"}}
  page-3-2: {type: "files:File", properties: {path: public/3/2.txt, content: "${edition} edition, styled by ${style-3.path}"}}
  page-3-3: {type: "files:File", properties: {path: public/3/3.txt, content: "${edition} edition, styled by ${style-3.path}"}}
  page-3-4: {type: "files:File", properties: {path: public/3/4.txt, content: "${edition} edition, styled by ${style-3.path}"}}

  style-4: {type: "files:File", properties: {pattern: "public/4/${edition}-*.css", content: "/* ${edition} edition */"}}
  page-4-0: {type: "files:File", properties: {path: public/4/0.txt, content: "${edition} edition, styled by ${style-4.path}"}}
  page-4-1: {type: "files:File", properties: {path: public/4/1.txt, content: "${edition} edition, styled by ${style-4.path}"}}
  page-4-2: {type: "files:File", properties: {path: public/4/2.txt, content: "${edition} edition, styled by ${style-4.path}"}}
  page-4-3: {type: "files:File", properties: {path: public/4/3.txt, content: "${edition} edition, styled by ${style-4.path}"}}
  page-4-4: {type: "files:File", properties: {path: public/4/4.txt, content: "${edition} edition, styled by ${style-4.path}"}}

  style-5: {type: "files:File", properties: {pattern: "public/5/${edition}-*.css", content: "/* ${edition} edition */"}}
  page-5-0: {type: "files:File", properties: {path: public/5/0.txt, content: "${edition} edition, styled by ${style-5.path}"}}
  page-5-1: {type: "files:File", properties: {path: public/5/1.txt, content: "${edition} edition, styled by ${style-5.path}"}}
  page-5-2: {type: "files:File", properties: {path: public/5/2.txt, content: "${edition} edition, styled by ${style-5.path}"}}
  page-5-3: {type: "files:File", properties: {path: public/5/3.txt, content: "${edition} edition, styled by ${style-5.path}"}}
  page-5-4: {type: "files:File", properties: {path: public/5/4.txt, content: "${edition} edition, styled by ${style-5.path}"}}

  style-6: {type: "files:File", properties: {pattern: "public/6/${edition}-*.css", content: "/* ${edition} edition */"}}
  page-6-0: {type: "files:File", properties: {path: public/6/0.txt, content: "${edition} edition, styled by ${style-6.path}"}}
  page-6-1: {type: "files:File", properties: {path: public/6/1.txt, content: "${edition} edition, styled by ${style-6.path}"}}
  page-6-2: {type: "files:File", properties: {path: public/6/2.txt, content: "${edition} edition, styled by ${style-6.path}"}}
  page-6-3: {type: "files:File", properties: {path: public/6/3.txt, content: "${edition} edition, styled by ${style-6.path}"}}
  page-6-4: {type: "files:File", properties: {path: public/6/4.txt, content: "${edition} edition, styled by ${style-6.path}"}}

  style-7: {type: "files:File", properties: {pattern: "public/7/${edition}-*.css", content: "/* ${edition} edition */"}}
  page-7-0: {type: "files:File", properties: {path: public/7/0.txt, content: "${edition} edition, styled by ${style-7.path}"}}
  page-7-1: {type: "files:File", properties: {path: public/7/1.txt, content: "${edition} edition, styled by ${style-7.path}"}}
  page-7-2: {type: "files:File", properties: {path: public/7/2.txt, content: "${edition} edition, styled by ${style-7.path}"}}
  page-7-3: {type: "files:File", properties: {path: public/7/3.txt, content: "${edition} edition, styled by ${style-7.path}"}}
  page-7-4: {type: "files:File", properties: {path: public/7/4.txt, content: "${edition} edition, styled by ${style-7.path}"}}

  style-8: {type: "files:File", properties: {pattern: "public/8/${edition}-*.css", content: "/* ${edition} edition */"}}
  page-8-0: {type: "files:File", properties: {path: public/8/0.txt, content: "${edition} edition, styled by ${style-8.path}"}}
  page-8-1: {type: "files:File", properties: {path: public/8/1.txt, content: "${edition} edition, styled by ${style-8.path}"}}
  page-8-2: {type: "files:File", properties: {path: public/8/2.txt, content: "${edition} edition, styled by ${style-8.path}"}}
  page-8-3: {type: "files:File", properties: {path: public/8/3.txt, content: "${edition} edition, styled by ${style-8.path}"}}
  page-8-4: {type: "files:File", properties: {path: public/8/4.txt, content: "${edition} edition, styled by ${style-8.path}"}}

  style-9: {type: "files:File", properties: {pattern: "public/9/${edition}-*.css", content: "/* ${edition} edition */"}}
  page-9-0: {type: "files:File", properties: {path: public/9/0.txt, content: "${edition} edition, styled by ${style-9.path}"}}
  page-9-1: {type: "files:File", properties: {path: public/9/1.txt, content: "${edition} edition, styled by ${style-9.path}"}}
  page-9-2: {type: "files:File", properties: {path: public/9/2.txt, content: "${edition} edition, styled by ${style-9.path}"}}
  page-9-3: {type: "files:File", properties: {path: public/9/3.txt, content: "${edition} edition, styled by ${style-9.path}"}}
  page-9-4: {type: "files:File", properties: {path: public/9/4.txt, content: "${edition} edition, styled by ${style-9.path}"}}

  style-10: {type: "files:File", properties: {pattern: "public/10/${edition}-*.css", content: "/* ${edition} edition */"}}
  page-10-0: {type: "files:File", properties: {path: public/10/0.txt, content: "${edition} edition, styled by ${style-10.path}"}}
  page-10-1: {type: "files:File", properties: {path: public/10/1.txt, content: "${edition} edition, styled by ${style-10.path}"}}
  page-10-2: {type: "files:File", properties: {path: public/10/2.txt, content: "${edition} edition, styled by ${style-10.path}"}}
  page-10-3: {type: "files:File", properties: {path: public/10/3.txt, content: "${edition} edition, styled by ${style-10.path}"}}
  page-10-4: {type: "files:File", properties: {path: public/10/4.txt, content: "${edition} edition, styled by ${style-10.path}"}}

  style-11: {type: "files:File", properties: {pattern: "public/11/${edition}-*.css", content: "/* ${edition} edition */"}}
  page-11-0: {type: "files:File", properties: {path: public/11/0.txt, content: "${edition} edition, styled by ${style-11.path}"}}
  page-11-1: {type: "files:File", properties: {path: public/11/1.txt, content: "${edition} edition, styled by ${style-11.path}"}}
  page-11-2: {type: "files:File", properties: {path: public/11/2.txt, content: "${edition} edition, styled by ${style-11.path}"}}
  page-11-3: {type: "files:File", properties: {path: public/11/3.txt, content: "${edition} edition, styled by ${style-11.path}"}}
  page-11-4: {type: "files:File", properties: {path: public/11/4.txt, content: "${edition} edition, styled by ${style-11.path}"}}

  style-12: {type: "files:File", properties: {pattern: "public/12/${edition}-*.css", content: "/* ${edition} edition */"}}
  page-12-0: {type: "files:File", properties: {path: public/12/0.txt, content: "${edition} edition, styled by ${style-12.path}"}}
  page-12-1: {type: "files:File", properties: {path: public/12/1.txt, content: "${edition} edition, styled by ${style-12.path}"}}
  page-12-2: {type: "files:File", properties: {path: public/12/2.txt, content: "${edition} edition, styled by ${style-12.path}"}}
  page-12-3: {type: "files:File", properties: {path: public/12/3.txt, content: "${edition} edition, styled by ${style-12.path}"}}
  page-12-4: {type: "files:File", properties: {path: public/12/4.txt, content: "${edition} edition, styled by ${style-12.path}"}}

  style-13: {type: "files:File", properties: {pattern: "public/13/${edition}-*.css", content: "/* ${edition} edition */"}}
  page-13-0: {type: "files:File", properties: {path: public/13/0.txt, content: "${edition} edition, styled by ${style-13.path}"}}
  page-13-1: {type: "files:File", properties: {path: public/13/1.txt, content: "${edition} edition, styled by ${style-13.path}"}}
  page-13-2: {type: "files:File", properties: {path: public/13/2.txt, content: "${edition} edition, styled by ${style-13.path}"}}
  page-13-3: {type: "files:File", properties: {path: public/13/3.txt, content: "${edition} edition, styled by ${style-13.path}"}}
  page-13-4: {type: "files:File", properties: {path: public/13/4.txt, content: "${edition} edition, styled by ${style-13.path}"}}

  style-14: {type: "files:File", properties: {pattern: "public/14/${edition}-*.css", content: "/* ${edition} edition */"}}
  page-14-0: {type: "files:File", properties: {path: public/14/0.txt, content: "${edition} edition, styled by ${style-14.path}"}}
  page-14-1: {type: "files:File", properties: {path: public/14/1.txt, content: "${edition} edition, styled by ${style-14.path}"}}
  page-14-2: {type: "files:File", properties: {path: public/14/2.txt, content: "${edition} edition, styled by ${style-14.path}"}}
  page-14-3: {type: "files:File", properties: {path: public/14/3.txt, content: "${edition} edition, styled by ${style-14.path}"}}
  page-14-4: {type: "files:File", properties: {path: public/14/4.txt, content: "${edition} edition, styled by ${style-14.path}"}}

  style-15: {type: "files:File", properties: {pattern: "public/15/${edition}-*.css", content: "/* ${edition} edition */"}}
  page-15-0: {type: "files:File", properties: {path: public/15/0.txt, content: "${edition} edition, styled by ${style-15.path}"}}
  page-15-1: {type: "files:File", properties: {path: public/15/1.txt, content: "${edition} edition, styled by ${style-15.path}"}}
  page-15-2: {type: "files:File", properties: {path: public/15/2.txt, content: "${edition} edition, styled by ${style-15.path}"}}
  page-15-3: {type: "files:File", properties: {path: public/15/3.txt, content: "${edition} edition, styled by ${style-15.path}"}}
  page-15-4: {type: "files:File", properties: {path: public/15/4.txt, content: "${edition} edition, styled by ${style-15.path}"}}

  style-16: {type: "files:File", properties: {pattern: "public/16/${edition}-*.css", content: "/* ${edition} edition */"}}
  page-16-0: {type: "files:File", properties: {path: public/16/0.txt, content: "${edition} edition, styled by ${style-16.path}"}}
  page-16-1: {type: "files:File", properties: {path: public/16/1.txt, content: "${edition} edition, styled by ${style-16.path}"}}
  page-16-2: {type: "files:File", properties: {path: public/16/2.txt, content: "${edition} edition, styled by ${style-16.path}"}}
  page-16-3: {type: "files:File", properties: {path: public/16/3.txt, content: "${edition} edition, styled by ${style-16.path}"}}
  page-16-4: {type: "files:File", properties: {path: public/16/4.txt, content: "${edition} edition, styled by ${style-16.path}"}}

  style-17: {type: "files:File", properties: {pattern: "public/17/${edition}-*.css", content: "/* ${edition} edition */"}}
  page-17-0: {type: "files:File", properties: {path: public/17/0.txt, content: "${edition} edition, styled by ${style-17.path}"}}
  page-17-1: {type: "files:File", properties: {path: public/17/1.txt, content: "${edition} edition, styled by ${style-17.path}"}}
  page-17-2: {type: "files:File", properties: {path: public/17/2.txt, content: "${edition} edition, styled by ${style-17.path}"}}
  page-17-3: {type: "files:File", properties: {path: public/17/3.txt, content: "${edition} edition, styled by ${style-17.path}"}}
  page-17-4: {type: "files:File", properties: {path: public/17/4.txt, content: "${edition} edition, styled by ${style-17.path}"}}

  style-18: {type: "files:File", properties: {pattern: "public/18/${edition}-*.css", content: "/* ${edition} edition */"}}
  page-18-0: {type: "files:File", properties: {path: public/18/0.txt, content: "${edition} edition, styled by ${style-18.path}"}}
  page-18-1: {type: "files:File", properties: {path: public/18/1.txt, content: "${edition} edition, styled by ${style-18.path}"}}
  page-18-2: {type: "files:File", properties: {path: public/18/2.txt, content: "${edition} edition, styled by ${style-18.path}"}}
  page-18-3: {type: "files:File", properties: {path: public/18/3.txt, content: "${edition} edition, styled by ${style-18.path}"}}
  page-18-4: {type: "files:File", properties: {path: public/18/4.txt, content: "${edition} edition, styled by ${style-18.path}"}}

  style-19: {type: "files:File", properties: {pattern: "public/19/${edition}-*.css", content: "/* ${edition} edition */"}}
  page-19-0: {type: "files:File", properties: {path: public/19/0.txt, content: "${edition} edition, styled by ${style-19.path}"}}
  page-19-1: {type: "files:File", properties: {path: public/19/1.txt, content: "${edition} edition, styled by ${style-19.path}"}}
  page-19-2: {type: "files:File", properties: {path: public/19/2.txt, content: "${edition} edition, styled by ${style-19.path}"}}
  page-19-3: {type: "files:File", properties: {path: public/19/3.txt, content: "${edition} edition, styled by ${style-19.path}"}}
  page-19-4: {type: "files:File", properties: {path: public/19/4.txt, content: "${edition} edition, styled by ${style-19.path}"}}

  style-20: {type: "files:File", properties: {pattern: "public/20/${edition}-*.css", content: "/* ${edition} edition */"}}
  page-20-0: {type: "files:File", properties: {path: public/20/0.txt, content: "${edition} edition, styled by ${style-20.path}"}}
  page-20-1: {type: "files:File", properties: {path: public/20/1.txt, content: "${edition} edition, styled by ${style-20.path}"}}
  page-20-2: {type: "files:File", properties: {path: public/20/2.txt, content: "${edition} edition, styled by ${style-20.path}"}}
  page-20-3: {type: "files:File", properties: {path: public/20/3.txt, content: "${edition} edition, styled by ${style-20.path}"}}
  page-20-4: {type: "files:File", properties: {path: public/20/4.txt, content: "${edition} edition, styled by ${style-20.path}"}}

  style-21: {type: "files:File", properties: {pattern: "public/21/${edition}-*.css", content: "/* ${edition} edition */"}}
  page-21-0: {type: "files:File", properties: {path: public/21/0.txt, content: "${edition} edition, styled by ${style-21.path}"}}
  page-21-1: {type: "files:File", properties: {path: public/21/1.txt, content: "${edition} edition, styled by ${style-21.path}"}}
  page-21-2: {type: "files:File", properties: {path: public/21/2.txt, content: "${edition} edition, styled by ${style-21.path}"}}
  page-21-3: {type: "files:File", properties: {path: public/21/3.txt, content: "${edition} edition, styled by ${style-21.path}"}}
  page-21-4: {type: "files:File", properties: {path: public/21/4.txt, content: "${edition} edition, styled by ${style-21.path}"}}

  style-22: {type: "files:File", properties: {pattern: "public/22/${edition}-*.css", content: "/* ${edition} edition */"}}
  page-22-0: {type: "files:File", properties: {path: public/22/0.txt, content: "${edition} edition, styled by ${style-22.path}"}}
  page-22-1: {type: "files:File", properties: {path: public/22/1.txt, content: "${edition} edition, styled by ${style-22.path}"}}
  page-22-2: {type: "files:File", properties: {path: public/22/2.txt, content: "${edition} edition, styled by ${style-22.path}"}}
  page-22-3: {type: "files:File", properties: {path: public/22/3.txt, content: "${edition} edition, styled by ${style-22.path}"}}
  page-22-4: {type: "files:File", properties: {path: public/22/4.txt, content: "${edition} edition, styled by ${style-22.path}"}}

  style-23: {type: "files:File", properties: {pattern: "public/23/${edition}-*.css", content: "/* ${edition} edition */"}}
  page-23-0: {type: "files:File", properties: {path: public/23/0.txt, content: "${edition} edition, styled by ${style-23.path}"}}
  page-23-1: {type: "files:File", properties: {path: public/23/1.txt, content: "${edition} edition, styled by ${style-23.path}"}}
  page-23-2: {type: "files:File", properties: {path: public/23/2.txt, content: "${edition} edition, styled by ${style-23.path}"}}
  page-23-3: {type: "files:File", properties: {path: public/23/3.txt, content: "${edition} edition, styled by ${style-23.path}"}}
  page-23-4: {type: "files:File", properties: {path: public/23/4.txt, content: "${edition} edition, styled by ${style-23.path}"}}

  style-24: {type: "files:File", properties: {pattern: "public/24/${edition}-*.css", content: "/* ${edition} edition */"}}
  page-24-0: {type: "files:File", properties: {path: public/24/0.txt, content: "${edition} edition, styled by ${style-24.path}"}}
  page-24-1: {type: "files:File", properties: {path: public/24/1.txt, content: "${edition} edition, styled by ${style-24.path}"}}
  page-24-2: {type: "files:File", properties: {path: public/24/2.txt, content: "${edition} edition, styled by ${style-24.path}"}}
  page-24-3: {type: "files:File", properties: {path: public/24/3.txt, content: "${edition} edition, styled by ${style-24.path}"}}
  page-24-4: {type: "files:File", properties: {path: public/24/4.txt, content: "${edition} edition, styled by ${style-24.path}"}}

  style-25: {type: "files:File", properties: {pattern: "public/25/${edition}-*.css", content: "/* ${edition} edition */"}}
  page-25-0: {type: "files:File", properties: {path: public/25/0.txt, content: "${edition} edition, styled by ${style-25.path}"}}
  page-25-1: {type: "files:File", properties: {path: public/25/1.txt, content: "${edition} edition, styled by ${style-25.path}"}}
  page-25-2: {type: "files:File", properties: {path: public/25/2.txt, content: "${edition} edition, styled by ${style-25.path}"}}
  page-25-3: {type: "files:File", properties: {path: public/25/3.txt, content: "${edition} edition, styled by ${style-25.path}"}}
  page-25-4: {type: "files:File", properties: {path: public/25/4.txt, content: "${edition} edition, styled by ${style-25.path}"}}

  style-26: {type: "files:File", properties: {pattern: "public/26/${edition}-*.css", content: "/* ${edition} edition */"}}
  page-26-0: {type: "files:File", properties: {path: public/26/0.txt, content: "${edition} edition, styled by ${style-26.path}"}}
  page-26-1: {type: "files:File", properties: {path: public/26/1.txt, content: "${edition} edition, styled by ${style-26.path}"}}
  page-26-2: {type: "files:File", properties: {path: public/26/2.txt, content: "${edition} edition, styled by ${style-26.path}"}}
  page-26-3: {type: "files:File", properties: {path: public/26/3.txt, content: "${edition} edition, styled by ${style-26.path}"}}
  page-26-4: {type: "files:File", properties: {path: public/26/4.txt, content: "${edition} edition, styled by ${style-26.path}"}}

  style-27: {type: "files:File", properties: {pattern: "public/27/${edition}-*.css", content: "/* ${edition} edition */"}}
  page-27-0: {type: "files:File", properties: {path: public/27/0.txt, content: "${edition} edition, styled by ${style-27.path}"}}
  page-27-1: {type: "files:File", properties: {path: public/27/1.txt, content: "${edition} edition, styled by ${style-27.path}"}}
  page-27-2: {type: "files:File", properties: {path: public/27/2.txt, content: "${edition} edition, styled by ${style-27.path}"}}
  page-27-3: {type: "files:File", properties: {path: public/27/3.txt, content: "${edition} edition, styled by ${style-27.path}"}}
  page-27-4: {type: "files:File", properties: {path: public/27/4.txt, content: "${edition} edition, styled by ${style-27.path}"}}

  style-28: {type: "files:File", properties: {pattern: "public/28/${edition}-*.css", content: "/* ${edition} edition */"}}
  page-28-0: {type: "files:File", properties: {path: public/28/0.txt, content: "${edition} edition, styled by ${style-28.path}"}}
  page-28-1: {type: "files:File", properties: {path: public/28/1.txt, content: "${edition} edition, styled by ${style-28.path}"}}
  page-28-2: {type: "files:File", properties: {path: public/28/2.txt, content: "${edition} edition, styled by ${style-28.path}"}}
  page-28-3: {type: "files:File", properties: {path: public/28/3.txt, content: "${edition} edition, styled by ${style-28.path}"}}
  page-28-4: {type: "files:File", properties: {path: public/28/4.txt, content: "${edition} edition, styled by ${style-28.path}"}}

  style-29: {type: "files:File", properties: {pattern: "public/29/${edition}-*.css", content: "/* ${edition} edition */"}}
  page-29-0: {type: "files:File", properties: {path: public/29/0.txt, content: "${edition} edition, styled by ${style-29.path}"}}
  page-29-1: {type: "files:File", properties: {path: public/29/1.txt, content: "${edition} edition, styled by ${style-29.path}"}}
  page-29-2: {type: "files:File", properties: {path: public/29/2.txt, content: "${edition} edition, styled by ${style-29.path}"}}
  page-29-3: {type: "files:File", properties: {path: public/29/3.txt, content: "${edition} edition, styled by ${style-29.path}"}}
  page-29-4: {type: "files:File", properties: {path: public/29/4.txt, content: "${edition} edition, styled by ${style-29.path}"}}

  style-30: {type: "files:File", properties: {pattern: "public/30/${edition}-*.css", content: "/* ${edition} edition */"}}
  page-30-0: {type: "files:File", properties: {path: public/30/0.txt, content: "${edition} edition, styled by ${style-30.path}"}}
  page-30-1: {type: "files:File", properties: {path: public/30/1.txt, content: "${edition} edition, styled by ${style-30.path}"}}
  page-30-2: {type: "files:File", properties: {path: public/30/2.txt, content: "${edition} edition, styled by ${style-30.path}"}}
  page-30-3: {type: "files:File", properties: {path: public/30/3.txt, content: "${edition} edition, styled by ${style-30.path}"}}
  page-30-4: {type: "files:File", properties: {path: public/30/4.txt, content: "${edition} edition, styled by ${style-30.path}"}}

  style-31: {type: "files:File", properties: {pattern: "public/31/${edition}-*.css", content: "/* ${edition} edition */"}}
  page-31-0: {type: "files:File", properties: {path: public/31/0.txt, content: "${edition} edition, styled by ${style-31.path}"}}
  page-31-1: {type: "files:File", properties: {path: public/31/1.txt, content: "${edition} edition, styled by ${style-31.path}"}}
  page-31-2: {type: "files:File", properties: {path: public/31/2.txt, content: "${edition} edition, styled by ${style-31.path}"}}
  page-31-3: {type: "files:File", properties: {path: public/31/3.txt, content: "${edition} edition, styled by ${style-31.path}"}}
  page-31-4: {type: "files:File", properties: {path: public/31/4.txt, content: "${edition} edition, styled by ${style-31.path}"}}

  style-32: {type: "files:File", properties: {pattern: "public/32/${edition}-*.css", content: "/* ${edition} edition */"}}
  page-32-0: {type: "files:File", properties: {path: public/32/0.txt, content: "${edition} edition, styled by ${style-32.path}"}}
  page-32-1: {type: "files:File", properties: {path: public/32/1.txt, content: "${edition} edition, styled by ${style-32.path}"}}
  page-32-2: {type: "files:File", properties: {path: public/32/2.txt, content: "${edition} edition, styled by ${style-32.path}"}}
  page-32-3: {type: "files:File", properties: {path: public/32/3.txt, content: "${edition} edition, styled by ${style-32.path}"}}
  page-32-4: {type: "files:File", properties: {path: public/32/4.txt, content: "${edition} edition, styled by ${style-32.path}"}}

  style-33: {type: "files:File", properties: {pattern: "public/33/${edition}-*.css", content: "/* ${edition} edition */"}}
  page-33-0: {type: "files:File", properties: {path: public/33/0.txt, content: "${edition} edition, styled by ${style-33.path}"}}
  page-33-1: {type: "files:File", properties: {path: public/33/1.txt, content: "${edition} edition, styled by ${style-33.path}"}}
  page-33-2: {type: "files:File", properties: {path: public/33/2.txt, content: "${edition} edition, styled by ${style-33.path}"}}
  page-33-3: {type: "files:File", properties: {path: public/33/3.txt, content: "${edition} edition, styled by ${style-33.path}"}}
  page-33-4: {type: "files:File", properties: {path: public/33/4.txt, content: "${edition} edition, styled by ${style-33.path}"}}

  style-34: {type: "files:File", properties: {pattern: "public/34/${edition}-*.css", content: "/* ${edition} edition */"}}
  page-34-0: {type: "files:File", properties: {path: public/34/0.txt, content: "${edition} edition, styled by ${style-34.path}"}}
  page-34-1: {type: "files:File", properties: {path: public/34/1.txt, content: "${edition} edition, styled by ${style-34.path}"}}
  page-34-2: {type: "files:File", properties: {path: public/34/2.txt, content: "${edition} edition, styled by ${style-34.path}"}}
  page-34-3: {type: "files:File", properties: {path: public/34/3.txt, content: "${edition} edition, styled by ${style-34.path}"}}
  page-34-4: {type: "files:File", properties: {path: public/34/4.txt, content: "${edition} edition, styled by ${style-34.path}"}}

  style-35: {type: "files:File", properties: {pattern: "public/35/${edition}-*.css", content: "/* ${edition} edition */"}}
  page-35-0: {type: "files:File", properties: {path: public/35/0.txt, content: "${edition} edition, styled by ${style-35.path}"}}
  page-35-1: {type: "files:File", properties: {path: public/35/1.txt, content: "${edition} edition, styled by ${style-35.path}"}}
  page-35-2: {type: "files:File", properties: {path: public/35/2.txt, content: "${edition} edition, styled by ${style-35.path}"}}
  page-35-3: {type: "files:File", properties: {path: public/35/3.txt, content: "${edition} edition, styled by ${style-35.path}"}}
  page-35-4: {type: "files:File", properties: {path: public/35/4.txt, content: "${edition} edition, styled by ${style-35.path}"}}

  style-36: {type: "files:File", properties: {pattern: "public/36/${edition}-*.css", content: "/* ${edition} edition */"}}
  page-36-0: {type: "files:File", properties: {path: public/36/0.txt, content: "${edition} edition, styled by ${style-36.path}"}}
  page-36-1: {type: "files:File", properties: {path: public/36/1.txt, content: "${edition} edition, styled by ${style-36.path}"}}
  page-36-2: {type: "files:File", properties: {path: public/36/2.txt, content: "${edition} edition, styled by ${style-36.path}"}}
  page-36-3: {type: "files:File", properties: {path: public/36/3.txt, content: "${edition} edition, styled by ${style-36.path}"}}
  page-36-4: {type: "files:File", properties: {path: public/36/4.txt, content: "${edition} edition, styled by ${style-36.path}"}}

  style-37: {type: "files:File", properties: {pattern: "public/37/${edition}-*.css", content: "/* ${edition} edition */"}}
  page-37-0: {type: "files:File", properties: {path: public/37/0.txt, content: "${edition} edition, styled by ${style-37.path}"}}
  page-37-1: {type: "files:File", properties: {path: public/37/1.txt, content: "${edition} edition, styled by ${style-37.path}"}}
  page-37-2: {type: "files:File", properties: {path: public/37/2.txt, content: "${edition} edition, styled by ${style-37.path}"}}
  page-37-3: {type: "files:File", properties: {path: public/37/3.txt, content: "${edition} edition, styled by ${style-37.path}"}}
  page-37-4: {type: "files:File", properties: {path: public/37/4.txt, content: "${edition} edition, styled by ${style-37.path}"}}

  style-38: {type: "files:File", properties: {pattern: "public/38/${edition}-*.css", content: "/* ${edition} edition */"}}
  page-38-0: {type: "files:File", properties: {path: public/38/0.txt, content: "${edition} edition, styled by ${style-38.path}"}}
  page-38-1: {type: "files:File", properties: {path: public/38/1.txt, content: "${edition} edition, styled by ${style-38.path}"}}
  page-38-2: {type: "files:File", properties: {path: public/38/2.txt, content: "${edition} edition, styled by ${style-38.path}"}}
  page-38-3: {type: "files:File", properties: {path: public/38/3.txt, content: "${edition} edition, styled by ${style-38.path}"}}
  page-38-4: {type: "files:File", properties: {path: public/38/4.txt, content: "${edition} edition, styled by ${style-38.path}"}}

  style-39: {type: "files:File", properties: {pattern: "public/39/${edition}-*.css", content: "/* ${edition} edition */"}}
  page-39-0: {type: "files:File", properties: {path: public/39/0.txt, content: "${edition} edition, styled by ${style-39.path}"}}
  page-39-1: {type: "files:File", properties: {path: public/39/1.txt, content: "${edition} edition, styled by ${style-39.path}"}}
  page-39-2: {type: "files:File", properties: {path: public/39/2.txt, content: "${edition} edition, styled by ${style-39.path}"}}
  page-39-3: {type: "files:File", properties: {path: public/39/3.txt, content: "${edition} edition, styled by ${style-39.path}"}}
  page-39-4: {type: "files:File", properties: {path: public/39/4.txt, content: "${edition} edition, styled by ${style-39.path}"}}

  style-40: {type: "files:File", properties: {pattern: "public/40/${edition}-*.css", content: "/* ${edition} edition */"}}
  page-40-0: {type: "files:File", properties: {path: public/40/0.txt, content: "${edition} edition, styled by ${style-40.path}"}}
  page-40-1: {type: "files:File", properties: {path: public/40/1.txt, content: "${edition} edition, styled by ${style-40.path}"}}
  page-40-2: {type: "files:File", properties: {path: public/40/2.txt, content: "${edition} edition, styled by ${style-40.path}"}}
  page-40-3: {type: "files:File", properties: {path: public/40/3.txt, content: "${edition} edition, styled by ${style-40.path}"}}
  page-40-4: {type: "files:File", properties: {path: public/40/4.txt, content: "${edition} edition, styled by ${style-40.path}"}}

  style-41: {type: "files:File", properties: {pattern: "public/41/${edition}-*.css", content: "/* ${edition} edition */"}}
  page-41-0: {type: "files:File", properties: {path: public/41/0.txt, content: "${edition} edition, styled by ${style-41.path}"}}
  page-41-1: {type: "files:File", properties: {path: public/41/1.txt, content: "${edition} edition, styled by ${style-41.path}"}}
  page-41-2: {type: "files:File", properties: {path: public/41/2.txt, content: "${edition} edition, styled by ${style-41.path}"}}
  page-41-3: {type: "files:File", properties: {path: public/41/3.txt, content: "${edition} edition, styled by ${style-41.path}"}}
  page-41-4: {type: "files:File", properties: {path: public/41/4.txt, content: "${edition} edition, styled by ${style-41.path}"}}

  style-42: {type: "files:File", properties: {pattern: "public/42/${edition}-*.css", content: "/* ${edition} edition */"}}
  page-42-0: {type: "files:File", properties: {path: public/42/0.txt, content: "${edition} edition, styled by ${style-42.path}"}}
  page-42-1: {type: "files:File", properties: {path: public/42/1.txt, content: "${edition} edition, styled by ${style-42.path}"}}
  page-42-2: {type: "files:File", properties: {path: public/42/2.txt, content: "${edition} edition, styled by ${style-42.path}"}}
  page-42-3: {type: "files:File", properties: {path: public/42/3.txt, content: "${edition} edition, styled by ${style-42.path}"}}
  page-42-4: {type: "files:File", properties: {path: public/42/4.txt, content: "${edition} edition, styled by ${style-42.path}"}}

  style-43: {type: "files:File", properties: {pattern: "public/43/${edition}-*.css", content: "/* ${edition} edition */"}}
  page-43-0: {type: "files:File", properties: {path: public/43/0.txt, content: "${edition} edition, styled by ${style-43.path}"}}
  page-43-1: {type: "files:File", properties: {path: public/43/1.txt, content: "${edition} edition, styled by ${style-43.path}"}}
  page-43-2: {type: "files:File", properties: {path: public/43/2.txt, content: "${edition} edition, styled by ${style-43.path}"}}
  page-43-3: {type: "files:File", properties: {path: public/43/3.txt, content: "${edition} edition, styled by ${style-43.path}"}}
  page-43-4: {type: "files:File", properties: {path: public/43/4.txt, content: "${edition} edition, styled by ${style-43.path}"}}

  style-44: {type: "files:File", properties: {pattern: "public/44/${edition}-*.css", content: "/* ${edition} edition */"}}
  page-44-0: {type: "files:File", properties: {path: public/44/0.txt, content: "${edition} edition, styled by ${style-44.path}"}}
  page-44-1: {type: "files:File", properties: {path: public/44/1.txt, content: "${edition} edition, styled by ${style-44.path}"}}
  page-44-2: {type: "files:File", properties: {path: public/44/2.txt, content: "${edition} edition, styled by ${style-44.path}"}}
  page-44-3: {type: "files:File", properties: {path: public/44/3.txt, content: "${edition} edition, styled by ${style-44.path}"}}
  page-44-4: {type: "files:File", properties: {path: public/44/4.txt, content: "${edition} edition, styled by ${style-44.path}"}}

  style-45: {type: "files:File", properties: {pattern: "public/45/${edition}-*.css", content: "/* ${edition} edition */"}}
  page-45-0: {type: "files:File", properties: {path: public/45/0.txt, content: "${edition} edition, styled by ${style-45.path}"}}
  page-45-1: {type: "files:File", properties: {path: public/45/1.txt, content: "${edition} edition, styled by ${style-45.path}"}}
  page-45-2: {type: "files:File", properties: {path: public/45/2.txt, content: "${edition} edition, styled by ${style-45.path}"}}
  page-45-3: {type: "files:File", properties: {path: public/45/3.txt, content: "${edition} edition, styled by ${style-45.path}"}}
  page-45-4: {type: "files:File", properties: {path: public/45/4.txt, content: "${edition} edition, styled by ${style-45.path}"}}

  style-46: {type: "files:File", properties: {pattern: "public/46/${edition}-*.css", content: "/* ${edition} edition */"}}
  page-46-0: {type: "files:File", properties: {path: public/46/0.txt, content: "${edition} edition, styled by ${style-46.path}"}}
  page-46-1: {type: "files:File", properties: {path: public/46/1.txt, content: "${edition} edition, styled by ${style-46.path}"}}
  page-46-2: {type: "files:File", properties: {path: public/46/2.txt, content: "${edition} edition, styled by ${style-46.path}"}}
  page-46-3: {type: "files:File", properties: {path: public/46/3.txt, content: "${edition} edition, styled by ${style-46.path}"}}
  page-46-4: {type: "files:File", properties: {path: public/46/4.txt, content: "${edition} edition, styled by ${style-46.path}"}}

  style-47: {type: "files:File", properties: {pattern: "public/47/${edition}-*.css", content: "/* ${edition} edition */"}}
  page-47-0: {type: "files:File", properties: {path: public/47/0.txt, content: "${edition} edition, styled by ${style-47.path}"}}
  page-47-1: {type: "files:File", properties: {path: public/47/1.txt, content: "${edition} edition, styled by ${style-47.path}"}}
  page-47-2: {type: "files:File", properties: {path: public/47/2.txt, content: "${edition} edition, styled by ${style-47.path}"}}
  page-47-3: {type: "files:File", properties: {path: public/47/3.txt, content: "${edition} edition, styled by ${style-47.path}"}}
  page-47-4: {type: "files:File", properties: {path: public/47/4.txt, content: "${edition} edition, styled by ${style-47.path}"}}

  style-48: {type: "files:File", properties: {pattern: "public/48/${edition}-*.css", content: "/* ${edition} edition */"}}
  page-48-0: {type: "files:File", properties: {path: public/48/0.txt, content: "${edition} edition, styled by ${style-48.path}"}}
  page-48-1: {type: "files:File", properties: {path: public/48/1.txt, content: "${edition} edition, styled by ${style-48.path}"}}
  page-48-2: {type: "files:File", properties: {path: public/48/2.txt, content: "${edition} edition, styled by ${style-48.path}"}}
  page-48-3: {type: "files:File", properties: {path: public/48/3.txt, content: "${edition} edition, styled by ${style-48.path}"}}
  page-48-4: {type: "files:File", properties: {path: public/48/4.txt, content: "${edition} edition, styled by ${style-48.path}"}}

  style-49: {type: "files:File", properties: {pattern: "public/49/${edition}-*.css", content: "/* ${edition} edition */"}}
  page-49-0: {type: "files:File", properties: {path: public/49/0.txt, content: "${edition} edition, styled by ${style-49.path}"}}
  page-49-1: {type: "files:File", properties: {path: public/49/1.txt, content: "${edition} edition, styled by ${style-49.path}"}}
  page-49-2: {type: "files:File", properties: {path: public/49/2.txt, content: "${edition} edition, styled by ${style-49.path}"}}
  page-49-3: {type: "files:File", properties: {path: public/49/3.txt, content: "${edition} edition, styled by ${style-49.path}"}}
  page-49-4: {type: "files:File", properties: {path: public/49/4.txt, content: "${edition} edition, styled by ${style-49.path}"}}
