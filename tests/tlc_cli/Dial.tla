---- MODULE Dial ----
\* A dial that counts up to 3 and returns to 1. Each case of cases.tsv selects some of the definitions.
EXTENDS Integers, TLC
VARIABLES position, labels
vars == <<position, labels>>

Init == position \in {0, 1} /\ labels = (1..2 :> "low" @@ {3, 5} :> "high")
Turn(by) == /\ position < 3
            /\ position' = position + by  \* A comment is not part of the range.
            /\ UNCHANGED labels           (* Nor is this one. *)
Reset == position = 3 /\ position' = 1 /\ UNCHANGED labels
Next == Reset \/ \E by \in {1} : Turn(by)
Spec == Init /\ [][Next]_vars /\ WF_vars(Next)

Small == position < 3
AtZero == position = 0
Rises == [][position' > position]_vars
Recurs == []<>(position = 3)
Settles == <>[](position = 3)
Undefined == <<TRUE, TRUE>>[position + 1]
UndefinedStep == [][Undefined]_vars
OneState == TLCGet("distinct") = 1
NoValue == <<TRUE>>[2]
AtSeven == position = 7
Shown == [position |-> 2 * position, next |-> position', level |-> TLCGet("level")]
Doubled == [position |-> 2 * position, labels |-> labels]

RepeatedInit == Init \/ Init
UndefinedInit == position = <<1>>[2] /\ labels = 0
PrintingNext == PrintT(<<"at", position>>) /\ Print("turning", TRUE) /\ Next
====
