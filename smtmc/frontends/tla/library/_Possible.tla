---- MODULE _Possible ----
\* If a spec can read the counts, each _POSSIBLE predicate is also passed to _Track by a constraint.
LOCAL INSTANCE Naturals
LOCAL INSTANCE TLC
LOCAL INSTANCE TLCExt

_Counts == TLCGetOrDefault("s:_possible", <<>>)
LOCAL CountOf(name) == IF name \in DOMAIN _Counts THEN _Counts[name] ELSE 0

_Track(isWitness, name) == TLCSet("s:_possible", (name :> CountOf(name) + (IF isWitness THEN 1 ELSE 0)) @@ _Counts)
_PrintCounts == PrintT(_Counts)
_CheckName(name) == CountOf(name) = 0 => Print(_Counts, FALSE)
====
