---- MODULE Values ----
EXTENDS Naturals
VARIABLES lamp, seen
Init == lamp = "off" /\ seen = {}
Dim == lamp = "off" /\ lamp' = "dim" /\ seen' = seen
Note == lamp' = "bright" /\ seen' = seen \cup {lamp}
Next == Dim \/ Note
Known == lamp \in seen => lamp = "bright"
====
