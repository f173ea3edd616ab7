---- MODULE Totals ----
\* For -postCondition, which names a module that the spec does not extend.
LOCAL INSTANCE TLC
HasOneState == TLCGet("distinct") = 1
====
