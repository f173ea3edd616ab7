"""What IC3 and the learner from reachable states share: frames of lemmas, and queries on them."""
