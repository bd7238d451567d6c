"""ISO 8601 text to calendar features, in TensorFlow ops so that it runs inside the model."""

import tensorflow as tf

CALENDAR_FIELDS = ("month", "day of month", "day of week", "day of year", "hour")

_ISO = r"\d{4}-\d\d-\d\d([T ]\d\d:\d\d(:\d\d(\.\d+)?)?Z?)?|"
_MIDNIGHT = "1970-01-01T00:00:00"


def parse(text: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """Returns Unix seconds (float64) and a last axis of `CALENDAR_FIELDS`; NaN for empty text."""
    valid = tf.strings.regex_full_match(text, _ISO)
    message = "A date must look like 2024-03-01 or 2024-03-01T12:30:00, in UTC; got"
    with tf.control_dependencies([tf.Assert(tf.reduce_all(valid), [message, text[~valid]])]):
        text = tf.strings.regex_replace(text, "Z$", "")
    size = tf.minimum(tf.strings.length(text), len(_MIDNIGHT))
    whole = text + tf.strings.substr(tf.fill(tf.shape(text), _MIDNIGHT), size, 19 - size)
    year, month, day, hour, minute, second = (
        tf.strings.to_number(tf.strings.substr(whole, start, digits), tf.float64)
        for start, digits in ((0, 4), (5, 2), (8, 2), (11, 2), (14, 2), (17, 12))
    )
    days = _days(year, month, day)
    day_of_year = days - _days(year, tf.ones_like(month), tf.ones_like(day))
    seconds = days * 86400 + hour * 3600 + minute * 60 + second
    calendar = tf.stack([month, day, (days + 3) % 7, day_of_year, hour + minute / 60], axis=-1)
    blank = tf.gather(tf.constant([0, float("nan")], tf.float64), tf.cast(size == 0, tf.int32))
    return seconds + blank, tf.cast(calendar + blank[..., None], tf.float32)


def _days(year: tf.Tensor, month: tf.Tensor, day: tf.Tensor) -> tf.Tensor:
    """Days since 1970. Starting the year in March puts the leap day last."""
    year = tf.where(month < 3, year - 1, year)
    leap_days = year // 4 - year // 100 + year // 400
    return 365 * year + leap_days + (153 * ((month + 9) % 12) + 2) // 5 + day - 719469
