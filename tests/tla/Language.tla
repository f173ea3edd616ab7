---- MODULE Language ----
\* Each assumption is true under TLC too.
EXTENDS Integers, Sequences, FiniteSets, TLC

---- \* Precedence, numbers and strings

ASSUME -7 \div 2 = -3 /\ (-7) \div 2 = -4 /\ -2^2 = -4 /\ 10 - 3 - 2 = 5 /\ 1 + 5 - 2 = 4 /\ -7 % 3 = 2
ASSUME SUBSET {1} \cup {{2}} = {{}, {1}, {2}}
ASSUME DOMAIN <<5>> \cup {7} = {1, 7} /\ UNION {{1, 2}} \ {1} = {2}
ASSUME {1} \X {2} \X {3} = {<<1, 2, 3>>} /\ ({1} \X {2}) \X {3} = {<<<<1, 2>>, 3>>}
ASSUME ~ 1 = 2 /\ ~ ~ TRUE
ASSUME (1 :> 2 @@ 2 :> 3 @@ 1 :> 4) = <<2, 3>>
ASSUME \b101 = 5 /\ \o17 = 15 /\ \hfF = 255 /\ \H10 = 16 /\ 007 = 7
ASSUME Len("a\"b\\c\n") = 6 /\ "(* a" \o "\\* b" = "(* a\\* b" /\ Len("====") = 4
ASSUME 1 + (* a (* nested *) comment *) 2 \* another (*
       = 3
ASSUME 1 =< 1 /\ 1 \leq 1 /\ 1 /= 2 /\ (TRUE \equiv TRUE) /\ \lnot FALSE /\ \neg FALSE /\ {1} \union {} = {1} \intersect {1}
ASSUME ∀ n ∈ 1‥2 : n ≤ 2 ∧ ⟨n⟩ ∘ ⟨⟩ = ⟨n⟩ ∧ [k ∈ {n} ↦ k][n] ≠ 0
ASSUME /\ \/ FALSE
          \/ /\ TRUE
             /\ IF TRUE THEN TRUE ELSE
                FALSE
       /\ TRUE
ASSUME /\ FALSE
       /\ TRUE
       => FALSE
ASSUME (CASE FALSE -> 1 [] TRUE -> 2 [] TRUE -> 3 [] OTHER -> 4) = 2

---- \* Operators

a ++ b == a + 2 * b
a (+) b == a - b
a ^+ == a + 1
Twice(F(_), v) == F(F(v))
Apply(_ ** _, u, v) == u ** v
Ignore(unused) == 0
1st == 1
ASSUME 1 ++ 2 ++ 3 = 11 /\ 5 \oplus 1 = 4 /\ 5 ⊕ 1 = 4 /\ 1^+ = 2 /\ 1st = 1
ASSUME Twice(LAMBDA v : v * 3, 1) = 9 /\ Twice(Tail, <<1, 2>>) = <<>> /\ Apply(++, 1, 1) = 3 /\ Apply(\cup, {1}, {}) = {1}
ASSUME Twice(^+, 1) = 3 /\ Twice(-., 1) = 1
ASSUME Ignore(1 \div 0) = 0 /\ LET bad == Head(<<>>) IN TRUE

---- \* Recursion and functions

RECURSIVE Even(_), Odd(_), Reduce(_, _, _)
Even(n) == n = 0 \/ Odd(n - 1)
Between(n) == Even(n)
Odd(n) == n # 0 /\ Between(n - 1)
Reduce(F(_, _), items, total) == IF items = <<>> THEN total ELSE Reduce(F, Tail(items), F(total, Head(items)))
fact[n \in Nat] == IF n = 0 THEN 1 ELSE n * fact[n - 1]
paths[r, c \in Nat] == IF r = 0 \/ c = 0 THEN 1 ELSE paths[r - 1, c] + paths[r, c - 1]
sums[n \in 1..3] == IF n = 1 THEN 1 ELSE n + sums[n - 1]
partial[n \in 0..1] == 1 \div n
Shift(by) == [n \in Int |-> n + by]
ASSUME Between(4) /\ Odd(3) /\ ~Odd(2)
ASSUME \A k \in {2} : Reduce(LAMBDA t, i : k * t + i, <<1, 1>>, 0) = 3 /\ Reduce(+, <<1, 2>>, k) = 5
ASSUME fact[5] = 120 /\ paths[2, 2] = 6 /\ paths[<<1, 1>>] = 2 /\ sums = <<1, 3, 6>> /\ partial[1] = 1
ASSUME 7 \in DOMAIN fact /\ Shift(2)[3] = 5 /\ Shift(1 + 1)[-3] = -1
ASSUME \A k \in 1..2 : LET RECURSIVE Down(_)
                           Down(n) == IF n = 0 THEN k ELSE Down(n - 1)
                       IN  Down(3) = k
ASSUME [<<p, q>> \in {<<1, 2>>}, r \in {3} |-> p + q + r][<<1, 2>>, 3] = 6
ASSUME {p + q : <<p, q>> \in {<<1, 2>>, <<3, 4>>}} = {3, 7} /\ {<<p, q>> \in {1, 2} \X {2} : p < q} = {<<1, 2>>}
ASSUME {<<p, q, r>> : p, q \in {1, 2}, r \in {3}} = {1, 2} \X {1, 2} \X {3}
ASSUME (CHOOSE <<p, q>> \in (1..2) \X (1..2) : p # q) = <<1, 2>>
ASSUME [[f |-> <<1, 2>>] EXCEPT !.f[1] = @ + 1, !.f = [@ EXCEPT ![@[1]] = @ * 5], !.g = 1 \div 0] = [f |-> <<2, 10>>]
ASSUME [[p, q \in {1} |-> 0] EXCEPT ![1, 1] = 4][1, 1] = 4

---- \* Sets that are never listed

ASSUME <<1, 2>> \in Seq(Nat) /\ <<-1>> \notin Seq(Nat) /\ [f |-> {1}] \in [f : SUBSET Nat] /\ "s" \in STRING
ASSUME <<0>> \in [{1} -> Int \ {1}] /\ {1, -1} \cap Nat = {1} /\ {1, -1} \ Nat = {-1} /\ {2} \subseteq {n \in Nat : n > 1}
ASSUME ~IsFiniteSet(Nat) /\ ~IsFiniteSet(Seq({1})) /\ IsFiniteSet(SUBSET {1})

---- \* Selectors

Parts == /\ first :: 1 < 2
         /\ \A n \in {1, 2} : each(n) :: n + 10 > 0
         /\ LET hidden(v) == v + 1 IN last :: hidden(1) = 2
Pair(v) == <<v, [f |-> v + 1], CASE v = 0 -> 5 [] OTHER -> 6>>
THEOREM Claim == 1 + 1 = 2
  <1>1. 1 = 1 OBVIOUS
  <1> QED BY <1>1
ASSUME Given == 3 > 2
AXIOM FALSE
ASSUME Parts!1 /\ Parts!first /\ Parts!first!>> = 2 /\ Parts!2!1 = {1, 2} /\ Parts!2!(5)!<< = 15 /\ Parts!each(1)!1 = 11
ASSUME Parts!last!1 = 2 /\ Parts!3!hidden(4) = 5 /\ Pair(0)!1 = 0 /\ Pair(0)!3!1!2 = 5
ASSUME Claim /\ Claim!: /\ Claim!1 = 2 /\ Given!:

---- \* Instances

Outside == 100
    ---- MODULE Scaled ----
    CONSTANTS Factor, Mix(_, _)
    ASSUME Factor = 0
    LOCAL Private == Factor
    Scale(v) == Mix(v, Private) + Outside
    u \prec v == Scale(u) < v
    ====
    ---- MODULE Layer ----
    CONSTANT Base
    Inner(extra) == INSTANCE Scaled WITH Factor <- Base + extra, Mix <- +
    ====
Private == 1
Doubled == INSTANCE Scaled WITH Factor <- 2, Mix <- LAMBDA u, v : u * v
By(Factor, Mix(_, _)) == INSTANCE Scaled
Deep == INSTANCE Layer WITH Base <- 10
Numbers == INSTANCE Naturals
INSTANCE Scaled WITH Factor <- 1, Mix <- -
ASSUME Doubled!Scale(3) = 106 /\ By(3, +)!Scale(1) = 104 /\ Deep!Inner(5)!Scale(1) = 116 /\ Scale(1) = 100
ASSUME Doubled!\prec(1, 103) /\ 1 \prec 101 /\ Numbers!+(1, 2) = 3 /\ 1 \in Numbers!Nat /\ Twice(Doubled!Scale, 0) = 300
ASSUME \A k \in 1..2 : LET Here == INSTANCE Scaled WITH Factor <- k, Mix <- + IN Here!Scale(0) = 100 + k

---- \* Sets and functions that are too large to build

ASSUME IsFiniteSet(1..1000000000) /\ IsFiniteSet([1..10 -> 1..7]) /\ ~IsFiniteSet(Nat \cup {-1})
ASSUME Cardinality(1..1000000000) = 1000000000 /\ Cardinality(5..1) = 0 /\ Cardinality(SUBSET (1..25)) = 2^25
ASSUME Cardinality([1..10 -> 1..7]) = 7^10 /\ Cardinality([{} -> {}]) = 1 /\ Cardinality([{1} -> {}]) = 0
ASSUME Cardinality([one : 1..3000, two : (1..3000) \X BOOLEAN]) = 18000000
RECURSIVE SumUpTo(_, _), HasAll(_, _)
SumUpTo(terms, last) == IF last = 0 THEN 0 ELSE terms[last] + SumUpTo(terms, last - 1)
HasAll(type, last) == last = 0 \/ (<<last>> \in type /\ HasAll(type, last - 1))
ASSUME \A scale \in 1..2 : SumUpTo([k \in Nat |-> scale * k], 3) = 6 * scale /\ SumUpTo(<<5, 7>>, 2) = 12
ASSUME HasAll(Seq(Nat), 3) /\ ~HasAll(Seq(Nat \ {2}), 3)
ASSUME [row \in Nat |-> [column \in Nat |-> row - column]][5][2] = 3
Kinds == [count |-> Nat, queue |-> Seq(Nat), more |-> <<Int, "text" :> Seq(STRING) @@ "any" :> SUBSET Nat>>]
ASSUME \A kind \in DOMAIN Kinds \ {"more"} : [count |-> 1, queue |-> <<1>>][kind] \in Kinds[kind]
ASSUME <<"a">> \in Kinds.more[2].text /\ {-1} \notin Kinds.more[2].any /\ DOMAIN Kinds.more = 1..2
ASSUME [double |-> [k \in Nat |-> 2 * k], unit |-> 1].double[4] = 8
ASSUME LET changed == [[k \in Nat |-> <<k>>] EXCEPT ![1] = <<5>>, ![1][1] = @ + 1, ![-1] = 0]
       IN changed[1] = <<6>> /\ changed[2] = <<2>> /\ -1 \notin DOMAIN changed
ASSUME SUBSET (1..30) \subseteq SUBSET Nat /\ ~(SUBSET (1..30) \subseteq SUBSET (2..30))
ASSUME [CASE |-> 1].CASE = 1
\* Fields are tested in the order in which their names first appear.
ASSUME [sort |-> 1, load |-> 1] \in [load : STRING, sort : {2}] \cup [load : Nat, sort : {1}]

---- \* The order of strings: identifiers come first, then other literals as they appear

ASSUME (CHOOSE text \in {"zebra", "apple"} : TRUE) = "zebra"
ASSUME (CHOOSE text \in {"zebra", "laterName"} : TRUE) = "laterName"
ASSUME (CHOOSE text \in {"zebra", "seq", "out"} : TRUE) = "seq"
laterName == 0
====
