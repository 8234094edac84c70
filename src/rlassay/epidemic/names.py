"""The names of what the simulator counts, shows and is told."""

COMPARTMENTS = (
    "susceptible",
    "exposed",
    "asymptomatic",
    "presymptomatic",
    "mild",
    "severe",
    "hospitalised",
    "recovered",
    "dead",
)
SUSCEPTIBLE, EXPOSED, ASYMPTOMATIC, PRESYMPTOMATIC, MILD, SEVERE, HOSPITALISED, RECOVERED, DEAD = range(9)

WINDOWS = ("lockdown", "vaccinate_children", "vaccinate_adults", "vaccinate_seniors")
LOCKDOWN, FIRST_DRIVE = 0, 1
AGE_GROUPS = 3

OBSERVATION_NAMES = ("mild", "hospitalised", "poverty", "elapsed")
ACTION_NAMES = tuple(f"{window}_{part}" for window in WINDOWS for part in ("start", "duration"))
