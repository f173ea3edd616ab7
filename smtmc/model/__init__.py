"""The core language that every front end produces and every engine reads."""
