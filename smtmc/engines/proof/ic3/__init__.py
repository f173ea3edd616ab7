"""IC3: its frames, queries and lemma generators."""
