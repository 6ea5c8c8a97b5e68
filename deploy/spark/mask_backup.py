"""Masks a backup in shards, with one Spark task for each step of each shard.

    spark-submit mask_backup.py --shards 64 -- cassmask backup shop --from ... --to ...

Spark only starts the steps and tries them again: no row passes through it. Every executor
needs the program, the ruleset and the secret's file at the paths that the command names.
"""

import argparse
import subprocess
import sys
from typing import NamedTuple

from pyspark import SparkConf, SparkContext

# The exit codes of cassmask for wrong usage, a refusal and missing rights.
# Another attempt would end the same way.
FINAL_EXIT_CODES = {2, 4, 8}


class Outcome(NamedTuple):
    step: str
    exit_code: int
    message: str


class StepFailed(Exception):
    """Makes Spark run the task again, up to `spark.task.maxFailures` times."""


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--shards", type=int, required=True, help="how many shards there are")
    parser.add_argument("command", nargs="+", help="`cassmask backup ...`, without `--step`")
    return parser.parse_args()


def stages(shards: int) -> list[list[list[str]]]:
    """The words after `--step`, for each task of each stage."""
    return [
        [["prepare", "--shards", str(shards)]],
        [["gather", "--shard", str(shard)] for shard in range(shards)],
        [["mask", "--shard", str(shard)] for shard in range(shards)],
        [["finish"]],
    ]


def run_step(command: list[str], words: list[str]) -> Outcome:
    """Runs on an executor. What cassmask prints holds no cell value and no secret."""
    process = subprocess.run(
        [*command, "--step", *words],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        encoding="utf-8",
        errors="replace",
        check=False,
    )

    outcome = Outcome(" ".join(words), process.returncode, process.stdout)
    if outcome.exit_code != 0 and outcome.exit_code not in FINAL_EXIT_CODES:
        raise StepFailed(describe_failure(outcome))
    return outcome


def describe_failure(outcome: Outcome) -> str:
    return f"`--step {outcome.step}` exited with {outcome.exit_code}:\n{outcome.message}"


def run_stage(spark: SparkContext, command: list[str], tasks: list[list[str]]) -> list[Outcome]:
    spark.setJobDescription(f"cassmask {tasks[0][0]}")
    steps = spark.parallelize(tasks, len(tasks))
    return steps.map(lambda words: run_step(command, words)).collect()


def main() -> int:
    arguments = parse_arguments()
    settings = SparkConf().setIfMissing("spark.app.name", "cassmask backup")

    with SparkContext(conf=settings) as spark:
        for tasks in stages(arguments.shards):
            outcomes = run_stage(spark, arguments.command, tasks)

            refused = [outcome for outcome in outcomes if outcome.exit_code != 0]
            for outcome in refused:
                print(describe_failure(outcome), file=sys.stderr)
            if refused:
                return refused[0].exit_code

    print(outcomes[0].message, end="")
    return 0


if __name__ == "__main__":
    sys.exit(main())
