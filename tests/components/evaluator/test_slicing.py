import numpy as np

from adanet_tfx.components.evaluator.slicing import Slicer, default_slicers
from adanet_tfx.features import MISSING_INTEGER, Feature


def slices_of(slicer, values):
    names, positions = slicer.assign(values)
    return [names[position] for position in positions]


def test_numbers_are_named_as_they_were_written():
    floats = np.float32([3, 0.1, np.nan, 1234567])
    assert slices_of(Slicer(column="x"), floats) == ["3", "0.1", "(missing)", "1234567"]
    integers = np.array([2**53 + 1, MISSING_INTEGER])
    assert slices_of(Slicer(column="x"), integers) == ["9007199254740993", "(missing)"]


def test_a_value_on_an_edge_lies_above_it():
    values = np.float32([0.69, 0.7, 5, np.nan])
    found = slices_of(Slicer(column="x", edges=(0.7, 5)), values)
    assert found == ["< 0.7", "0.7 to 5", ">= 5", "(missing)"]


def test_slices_are_ordered_by_number_and_then_by_text():
    ordered = Slicer(column="x").ordered(["(missing)", "b", "10", "9", "a"])
    assert ordered == ["9", "10", "a", "b", "(missing)"]


def test_default_slices_are_few_whatever_the_column():
    sample = {
        "id": np.array([b"%d" % (i if i % 2 else 0) for i in range(5000)], object),
        "age": np.arange(5000, dtype=np.float32),
    }
    features = [Feature(name="day", kind="date")]
    features += [Feature(name="id", kind="category"), Feature(name="age", kind="float")]
    by_id, by_age = default_slicers(features, sample)
    names = by_id.assign(sample["id"])[0]
    assert len(names) == 9
    assert {"0", "(other)"} < set(names)
    assert np.allclose(np.bincount(by_age.assign(sample["age"])[1]), 1250, atol=2)
