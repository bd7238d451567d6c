import datetime
import re

import pytest

from adanet_tfx.errors import InputError
from adanet_tfx.pipelines.kubeflow import cron

SATURDAY_NOON = datetime.datetime(2027, 1, 2, 12, tzinfo=datetime.timezone.utc)


@pytest.mark.parametrize(
    ("five", "six"),
    [
        ("0 2 * * *", "0 0 2 * * *"),
        ("*/20 22-1 * * *", "0 0,20,40 0,1,22,23 * * *"),
        ("30 3 * JAN,jul mon-fri", "0 30 3 * 1,7 1,2,3,4,5"),
        ("0 0 * * 7", "0 0 0 * * 0"),
        ("0 0 1 * 6-7", "0 0 0 1 * 0,6"),
    ],
)
def test_seconds_go_first_and_fields_are_plain_numbers(five, six):
    assert cron.for_kfp(five) == six
    assert cron.for_kfp(cron.from_kfp(six)) == six


def test_next_times():
    times = cron.next_times("30 3 * * mon,wed", after=SATURDAY_NOON)
    assert [f"{time:%a %d %H:%M}" for time in times] == [
        "Mon 04 03:30",
        "Wed 06 03:30",
        "Mon 11 03:30",
    ]


@pytest.mark.parametrize(
    "text",
    [
        "",
        "@daily",
        "0 0 2 * * *",
        "0 2 * *",
        "60 2 * * *",
        "0 2 30 2 *",
        "0 2 L * *",
        "0 2 * * 1#2",
        "*/0 * * * *",
        "0 2 */2 * 1",
    ],
)
def test_what_kfp_would_misread_or_never_run_is_refused(text):
    with pytest.raises(InputError, match=re.escape(f'"{text}"')):
        cron.for_kfp(text)
