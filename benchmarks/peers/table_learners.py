"""One peer on one table: `table_learners.py PEER FOLDER LABEL TASK SECONDS OUTPUT`.

Writes predictions for `test.csv.gz` in the form of `adanet-tfx predict`. All but AutoGluon fit on
the first 80% of `train.csv.gz` and stop on the rest.
"""

import os
import sys
import tempfile

import pandas as pd


def lightgbm(x, y, test, regression, seconds):
    import lightgbm as lgb

    cut = int(0.8 * len(x))
    kind = lgb.LGBMRegressor if regression else lgb.LGBMClassifier
    model = kind(n_estimators=3000, learning_rate=0.05, verbosity=-1)
    model.fit(x[:cut], y[:cut], eval_set=[(x[cut:], y[cut:])], callbacks=[lgb.early_stopping(50)])
    return _predictions(model, test, regression)


def catboost(x, y, test, regression, seconds):
    import catboost as cb

    cut, categories = int(0.8 * len(x)), list(x.select_dtypes("category"))
    kind = cb.CatBoostRegressor if regression else cb.CatBoostClassifier
    model = kind(cat_features=categories, verbose=False, allow_writing_files=False)
    model.fit(x[:cut], y[:cut], eval_set=(x[cut:], y[cut:]), early_stopping_rounds=50)
    return _predictions(model, test, regression)


def realmlp(x, y, test, regression, seconds):
    import pytabkit

    cut, medians = int(0.8 * len(x)), x.median(numeric_only=True)
    x, test = x.fillna(medians), test.fillna(medians)
    if regression:
        model = pytabkit.RealMLP_TD_Regressor(device="cpu")
    else:
        model = pytabkit.RealMLP_TD_Classifier(
            device="cpu", use_ls=False, val_metric_name="cross_entropy"
        )
    model.fit(x[:cut], y[:cut], x[cut:], y[cut:])
    return _predictions(model, test, regression)


def autogluon(x, y, test, regression, seconds):
    from autogluon.tabular import TabularPredictor

    families = {name: {} for name in ("CAT", "XGB", "RF", "XT", "NN_TORCH")}
    with tempfile.TemporaryDirectory() as folder:
        model = TabularPredictor(
            y.name,
            problem_type="regression" if regression else None,
            eval_metric="root_mean_squared_error" if regression else "log_loss",
            path=os.path.join(folder, "model"),
            verbosity=0,
        ).fit(
            x.join(y),
            time_limit=seconds,
            num_bag_folds=5,
            num_stack_levels=0,
            hyperparameters=families | {"GBM": [{}, {"extra_trees": True}]},
            ag_args_ensemble={"fold_fitting_strategy": "sequential_local"},
        )
        if regression:
            return model.predict(test).to_frame("prediction")
        return model.predict_proba(test).add_prefix("probability_")


def _predictions(model, test, regression):
    if regression:
        return pd.DataFrame({"prediction": model.predict(test)})
    return pd.DataFrame(model.predict_proba(test), columns=model.classes_).add_prefix(
        "probability_"
    )


def main(peer, folder, label, task, seconds, output):
    regression = task == "regression"
    train, test = (
        pd.read_csv(
            f"{folder}/{split}.csv.gz", na_values=[" "], dtype={} if regression else {label: str}
        )
        for split in ("train", "test")
    )
    y, both = train.pop(label), pd.concat([train, test.drop(columns=label)], ignore_index=True)
    for name in both.select_dtypes(exclude="number"):
        both[name] = both[name].fillna("").astype(str).astype("category")
    both.columns = [f"c{i}" for i in range(both.shape[1])]
    learner = {f.__name__: f for f in (lightgbm, catboost, realmlp, autogluon)}[peer]
    learner(both[: len(y)], y, both[len(y) :], regression, float(seconds)).to_csv(
        output, index=False
    )
    print("{}")


if __name__ == "__main__":
    main(*sys.argv[1:])
