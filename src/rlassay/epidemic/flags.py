"""The bits of the two bytes that describe a person: their traits, and their plan for the day."""

# In the traits these bits say what someone may do, and in the plan what they will do.
PLAIN_MASK = 1
GOOD_MASK = 2
WORKS_IN_LOCKDOWN = 4
SHOPS_IN_LOCKDOWN = 8
ANY_MASK = PLAIN_MASK | GOOD_MASK

# Only in the plan
WORKS = 16
SHOPS = 32
TAKES_BUS = 64
ACCEPTS_VACCINE = 128
OPEN_TO_ALL = WORKS | SHOPS | TAKES_BUS | ACCEPTS_VACCINE

# Only in the traits
EMPLOYED = 16
POOR = 32
