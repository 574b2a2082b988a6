"""The choices and defaults of `import`. The command line reads them, so nothing is imported."""

TRAVEL = ("drive", "walk", "bike")
MEASURES = ("metres", "minutes")
LENGTH_UNITS = ("m", "km", "ft", "mi")
GAPS = ("shortest", "popular")
LINES = ("route", "ends")
PLAIN_TIMES = ("local", "utc")
DATE_ORDERS = ("dmy", "mdy", "ymd")
QUERY_KEYS = (
    *("category", "k", "goal", "within", "decay", "target", "share"),
    *("budget", "total_bays", "days"),
)

PERIOD = "07:00-19:00"
GPS_ERROR = 10.0  # metres
STOP_MINUTES = 5.0
STOP_RADIUS = 100.0  # metres
MAX_SILENCE = 30.0  # minutes
CHECKIN_HOURS = 6.0
