// Command bench measures our CLI beside upstream's, with and without its checkpoints. Run it with `make bench`.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/spf13/cobra"
)

const defaultCSV = "build/bench.csv"

func main() {
	wrapIfAsked()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	if err := newCommand().ExecuteContext(ctx); err != nil {
		os.Exit(1)
	}
}

func newCommand() *cobra.Command {
	var (
		suites             []string
		pattern, csvPath   string
		isUpdate, listOnly bool
		options            options
	)
	cmd := &cobra.Command{
		Use:   "bench",
		Short: "Measure upstream, upstream skipping checkpoints, and our CLI, in turn",
		Example: `  make bench
  make bench BENCH='--suite main --contender skipping,ours'
  make bench BENCH='--suite main --contender upstream --runs 1 --update'
  make bench BENCH='--case main/create-600 --contender ours --ours-flag=--profiling=/tmp/profile'
  make bench BENCH='--backend s3://my-bucket'`,
		Args:              cobra.NoArgs,
		SilenceUsage:      true,
		CompletionOptions: cobra.CompletionOptions{DisableDefaultCmd: true},
		RunE: func(cmd *cobra.Command, _ []string) error {
			if pattern != "" && !cmd.Flags().Changed("suite") {
				suites = []string{allSuites}
			}
			cases, err := selectCases(suites, pattern)
			if err == nil && options.backendURL != "" {
				cases, err = onOwnBackend(cases)
			}
			if err = errors.Join(err, options.validate()); err != nil {
				return err
			}
			if listOnly {
				for _, c := range cases {
					fmt.Fprintln(cmd.OutOrStdout(), c.id())
				}
				return nil
			}
			var known results
			if isUpdate {
				if known, err = readCSV(csvPath); err != nil && !errors.Is(err, os.ErrNotExist) {
					return err
				}
			}
			options.progress = cmd.ErrOrStderr()
			// Saving after each case keeps the work of a long run that is interrupted.
			err = measureAll(cmd.Context(), cases, options, func(rows []row) error {
				if err := known.add(rows); err != nil {
					return err
				}
				return writeCSV(csvPath, known)
			})
			printReport(cmd.OutOrStdout(), known)
			return err
		},
	}
	cmd.PersistentFlags().StringVar(&csvPath, "csv", defaultCSV, "the file of results")
	flags := cmd.Flags()
	flags.StringSliceVar(&suites, "suite", []string{quickSuite}, "any of "+strings.Join(suiteNames(), ", "))
	flags.StringVar(&pattern, "case", "", "only the cases whose suite/name matches this regular expression")
	flags.BoolVar(&listOnly, "list", false, "name the chosen cases, and run nothing")
	flags.BoolVar(&isUpdate, "update", false, "keep the CSV's rows that are not measured again")
	flags.StringSliceVar(&options.roles, "contender", allRoles, "the CLIs to run")
	flags.IntVar(&options.runs, "runs", 3, "runs to take the medians of")
	flags.StringVar(&options.backendURL, "backend", "",
		"measure this backend, with the credentials of your environment, on stacks that are removed afterwards")
	flags.StringArrayVar(&options.oursFlags, "ours-flag", nil, "a flag for our CLI's measured command; may repeat")
	flags.StringArrayVar(&options.oursEnv, "ours-env", nil, "NAME=value for our CLI's measured command; may repeat")
	flags.BoolVar(&options.showStderr, "show-stderr", false, "print what each measured command wrote to stderr")

	cmd.AddCommand(&cobra.Command{
		Use:   "report",
		Short: "Print the tables from the CSV",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			known, err := readCSV(csvPath)
			printReport(cmd.OutOrStdout(), known)
			return err
		},
	}, &cobra.Command{
		Use:   "chart FILE.svg",
		Short: "Draw the times of the main suite from the CSV",
		Args:  cobra.ExactArgs(1),
		RunE: func(_ *cobra.Command, args []string) error {
			known, err := readCSV(csvPath)
			if err != nil {
				return err
			}
			svg, err := drawChart(known)
			if err != nil {
				return fmt.Errorf("%s: %w", csvPath, err)
			}
			return os.WriteFile(args[0], svg, 0o644)
		},
	})
	return cmd
}
