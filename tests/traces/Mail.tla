---- MODULE Mail ----
(* Values whose form in ITF differs between versions 1 and 2. *)
EXTENDS Integers, TLC
VARIABLES last, inbox

Init == last = [tag |-> "Idle", value |-> "U_OF_UNIT"] /\ inbox = <<>>
Next == \E sender \in {1, 3} \ DOMAIN inbox :
    /\ last' = [tag |-> "Got", value |-> sender]
    /\ inbox' = inbox @@ (sender :> [from |-> sender, body |-> <<"hello", 1>>])
NotFull == DOMAIN inbox # {1, 3}
====
