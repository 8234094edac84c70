"""The claims of Gaur et al., tested on three scenarios x eight algorithms x ten seeds."""
