---- MODULE IOUtils ----
\* IOEnv and atoi are built in. The operators that run commands or write files are unsupported.
LOCAL INSTANCE Core
LOCAL INSTANCE Naturals
LOCAL INSTANCE Sequences
LOCAL INSTANCE TLC

zeroPadN(number, width) ==
    Fold(LAMBDA text, zero : zero \o text, ToString(number), [i \in 1..(width - Len(ToString(number))) |-> "0"])
====
