"""DDPG and TD3 with their switches, for any box environment."""
