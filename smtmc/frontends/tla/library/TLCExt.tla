---- MODULE TLCExt ----
\* TLCGetOrDefault, TLCCache, TLCModelValue and TLCFP are built in.
\* Operators that depend on TLC internals, such as Trace, are unsupported.
LOCAL INSTANCE TLC

TLCNoOp(value) == value
AssertEq(left, right) == left # right => Print(<<"not equal", left, right>>, FALSE)
TLCGetAndSet(key, Combine(_, _), value, default) ==
    CHOOSE before \in {TLCGetOrDefault(key, default)} : TLCSet(key, Combine(before, value))
====
