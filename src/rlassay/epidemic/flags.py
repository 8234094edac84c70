"""The bits of the two bytes that describe a person: who they are, and what they chose today."""

# Both bytes keep a mask in their lowest two bits: the one that is owned, and the one that is worn.
PLAIN_MASK, GOOD_MASK = 1, 2
ANY_MASK = PLAIN_MASK | GOOD_MASK

# Traits
EMPLOYED = 4
EXEMPT = 8  # goes to work or school in a lockdown: essential or defiant
DEFIANT = 16
POOR = 32

# The day's plan
WORKS = 4
WORKS_IN_LOCKDOWN = 8
SHOPS = 16
SHOPS_IN_LOCKDOWN = 32
TAKES_BUS = 64
ACCEPTS_VACCINE = 128
