---- MODULE Overflow ----
EXTENDS Naturals, Sequences
VARIABLE queue
Init == queue = <<>>
Push == queue' = Append(queue, "job")
Pop == queue # <<>> /\ queue' = Tail(queue)
Next == Push \/ Pop
FirstIsJob == queue[1] = "job"
====
