"""Whether iteration 20 costs what iteration 2 does, with the same candidates in each."""

import resource

import adanet_tfx as adanet
from benchmarks import synthetic
from benchmarks.candidate_kinds import SameCandidates


class Record(adanet.Hook):
    def after_iteration(self, report):
        if report.number + 1 in (2, 3, 10, 19, 20):
            peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
            members = len(report.best.weights)
            print(f"| {report.number + 1} | {members} | {report.seconds:.2f} s | {peak:.0f} MB |")


def main():
    data = synthetic.dense(108)
    train, selection = (
        adanet.from_arrays({"x": data[f"{split}_x"]}, data[f"{split}_y"])
        for split in ("train", "selection")
    )
    print("| Iteration | Members | Time | Peak memory |\n|---|---|---|---|")
    adanet.Estimator(
        adanet.BinaryClassHead(),
        SameCandidates(layer_size=128, initial_num_layers=1),
        max_iteration_steps=2000,
        max_iterations=20,
        force_grow=True,
        evaluator=adanet.Evaluator(selection),
    ).train(train, hooks=[Record()])


if __name__ == "__main__":
    main()
