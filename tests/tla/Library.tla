---- MODULE Library ----
\* Each assumption is true under TLC with the community modules too.
EXTENDS Integers, Graphs, BagsExt, Bitwise, Combinatorics, TLCExt, Randomization
U == INSTANCE UndirectedGraphs
D == INSTANCE DyadicRationals

Pair(a, b) == <<a, b>>
Even(n) == n % 2 = 0

---- \* TLC and Bags
ASSUME SortSeq(<<3, 1, 2>>, <) = <<1, 2, 3>> /\ SortSeq(<<3, 2, 1, 4>>, LAMBDA a, b : a % 2 < b % 2) = <<2, 4, 3, 1>>
ASSUME Permutations({1, 2}) = {<<1, 2>>, <<2, 1>>} /\ ToString(<<1, {"a"}>>) = "<<1, {\"a\"}>>" /\ TLCEval(1) = 1
ASSUME TLCGet("config").mode = "bfs" /\ TLCGet("config").worker = 1 /\ RandomElement({4}) = 4
Bag == (2 :> 1) @@ (5 :> 2)
ASSUME Bag (+) SetToBag({2, 7}) = (2 :> 2) @@ (5 :> 2) @@ (7 :> 1) /\ Bag (-) SetToBag({2, 5, 7}) = (5 :> 1)
ASSUME IsABag(Bag) /\ ~IsABag(<<0>>) /\ BagIn(5, Bag) /\ CopiesIn(3, Bag) = 0 /\ BagCardinality(Bag) = 3 /\ BagToSet(Bag) = {2, 5}
ASSUME EmptyBag \sqsubseteq Bag /\ ~((2 :> 2) \sqsubseteq Bag) /\ BagUnion({Bag, 2 :> 3}) = (2 :> 4) @@ (5 :> 2)
ASSUME SubBag(5 :> 2) = {EmptyBag, 5 :> 1, 5 :> 2} /\ Cardinality(SubBag(Bag)) = 6 /\ BagOfAll(LAMBDA e : e \div 9, Bag) = (0 :> 3)

---- \* BagsExt
ASSUME BagAdd(Bag, 5)[5] = 3 /\ BagAdd(EmptyBag, 1) = <<1>> /\ BagRemove(Bag, 2) = (5 :> 2) /\ BagRemove(Bag, 9) = Bag
ASSUME BagRemoveAll(Bag, 5) = (2 :> 1) /\ SumBag(Bag) = 12 /\ ProductBag(Bag) = 50
ASSUME FoldBag(Append, <<>>, Bag) = <<2, 5, 5>> /\ MapThenFoldBag(+, 1, LAMBDA e : 2 * e, Max, Bag) = 27

---- \* Folds, Functions and FiniteSetsExt
ASSUME MapThenFoldSet(Cons, <<>>, LAMBDA n : n * n, Max, 1..3) = <<9, 4, 1>>
ASSUME FoldSet(Cons, <<>>, {3, 1, 2}) = <<3, 2, 1>> /\ ReduceSet(Cons, 1..2, <<>>) = <<2, 1>>
ASSUME FoldFunction(Cons, <<>>, Bag) = <<2, 1>> /\ FoldFunctionOnSet(+, 0, Bag, {5}) = 2 /\ SumFunction(Bag) = 3
ASSUME Range(Bag) = 1..2 /\ Restrict(Bag, {2}) = (2 :> 1) /\ RestrictDomain(Bag, Even) = (2 :> 1) /\ RestrictValues(Bag, Even) = (5 :> 2)
ASSUME IsRestriction(2 :> 1, Bag) /\ ~IsRestriction(2 :> 2, Bag) /\ Pointwise(<<1, 2>>, <<3, 4>>, +) = <<4, 6>>
ASSUME AntiFunction(Bag) = <<2, 5>> /\ Inverse(Bag, {2, 5}, 1..3) = <<2, 5, 2>> /\ IsInjective(Bag) /\ ~IsInjective(<<1, 1>>)
ASSUME Cardinality(Injection(1..2, 1..3)) = 6 /\ Cardinality(Surjection(1..3, 1..2)) = 6 /\ Bijection({1}, {2}) = {<<2>>}
ASSUME ExistsInjection({}, {1}) /\ ~ExistsSurjection({1}, {}) /\ ~ExistsBijection({1}, 1..2)
ASSUME SumSet(1..4) = 10 /\ ProductSet(1..4) = 24 /\ MapThenSumSet(LAMBDA n : n * n, 1..2) = 5 /\ Min({2, -1}) = -1 /\ Max({2, -1}) = 2
ASSUME SymDiff(1..2, 2..3) = {1, 3} /\ FlattenSet({{1}, {2}}) = 1..2 /\ Quantify(1..5, Even) = 2 /\ ChooseUnique(1..3, Even) = 2
ASSUME kSubset(2, 1..3) = {{1, 2}, {1, 3}, {2, 3}} /\ kSubset(4, 1..3) = {} /\ Cardinality(kSubset(2, 1..30)) = 435
ASSUME Choices({{1, 2}, {2, 3}}) = {{2}, {1, 2}, {1, 3}, {2, 3}}

---- \* SequencesExt
Items == <<1, 2, 1, 4>>
ASSUME ToSet(Items) = {1, 2, 4} /\ ToBag(Items)[1] = 2 /\ SetToSeq({2, 1}) = <<1, 2>> /\ SetToSortSeq(1..3, >) = <<3, 2, 1>>
ASSUME SetToSeqs({4, 5}) = {<<4, 5>>, <<5, 4>>} /\ Cardinality(SetToAllKPermutations(1..3)) = 16
ASSUME TupleOf({1}, 2) = {<<1, 1>>} /\ SeqOf({1}, 1) = {<<>>, <<1>>} /\ Items \in BoundedSeq(1..4, 4)
ASSUME Contains(Items, 4) /\ ~Contains(Items, 3) /\ IsSorted(<<1, 1, 2>>, <=) /\ ~IsSorted(Items, <=) /\ Reverse(Items) = <<4, 1, 2, 1>>
ASSUME Remove(Items, 1) = <<2, 4>> /\ RemoveFirst(Items, 1) = <<2, 1, 4>> /\ RemoveFirstMatch(Items, Even) = <<1, 1, 4>>
ASSUME ReplaceAll(Items, 1, 0) = <<0, 2, 0, 4>> /\ ReplaceAt(<<1>>, 1, 2) = <<2>> /\ InsertAt(<<1>>, 1, 2) = <<2, 1>> /\ RemoveAt(Items, 2) = <<1, 1, 4>>
ASSUME SelectInSeq(Items, Even) = 2 /\ SelectLastInSeq(Items, Even) = 4 /\ SelectInSubSeq(Items, 3, 4, Even) = 4 /\ SelectLastInSubSeq(Items, 3, 3, Even) = 0
ASSUME Snoc(2, <<1>>) = <<1, 2>> /\ Front(Items) = <<1, 2, 1>> /\ Last(Items) = 4 /\ SeqMod(6, 3) = 3 /\ SeqMod(7, 3) = 1
ASSUME IsPrefix(<<1, 2>>, Items) /\ IsPrefix("a", "ab") /\ ~IsStrictPrefix(Items, Items) /\ IsSuffix(<<4>>, Items) /\ ~IsStrictSuffix(<<1>>, Items)
ASSUME Prefixes(<<1>>) = {<<>>, <<1>>} /\ Suffixes(<<1, 2>>) = {<<>>, <<2>>, <<1, 2>>} /\ Cardinality(SubSeqs(Items)) = 10 /\ <<2, 4>> \in AllSubSeqs(Items)
ASSUME CommonPrefixes({<<1, 2>>, <<1, 3>>}) = {<<>>, <<1>>} /\ LongestCommonPrefix({Items, <<1, 2, 3>>}) = <<1, 2>>
ASSUME FoldLeft(Append, <<>>, Items) = Items /\ FoldRight(Cons, Items, <<>>) = Items /\ FoldSeq(Cons, <<>>, Items) = Reverse(Items)
ASSUME FoldLeftDomain(Append, <<>>, <<7, 7>>) = <<1, 2>> /\ FoldRightDomain(Snoc, <<7, 7>>, <<>>) = <<2, 1>>
ASSUME FlattenSeq(<<<<1>>, <<>>, <<2>>>>) = <<1, 2>> /\ FlattenSeq(<<"a", "b">>) = "ab" /\ Zip(<<7>>, Items) = <<<<7, 1>>>>
ASSUME Interleave(<<1>>, <<2>>) = <<<<1>>, <<2>>>> /\ IndexFirstSubSeq(<<1, 4>>, Items) = 3 /\ ReplaceSubSeqAt(2, <<>>, <<2, 1>>, Items) = <<1, 4>>
ASSUME ReplaceFirstSubSeq(<<0, 0>>, <<1>>, <<1, 1>>) = <<0, 0, 1>> /\ ReplaceAllSubSeqs("-", "aa", "aaabaa") = "-ab-"

---- \* Relation
Below == [a, b \in 1..3 |-> a < b]
Before == [a, b \in 1..3 |-> a + 1 = b]
ASSUME IsStrictlyTotallyOrdered(Below, 1..3) /\ ~IsTotallyOrdered(Below, 1..3) /\ IsTotallyOrderedUnder(<=, 1..3)
ASSUME IsPartiallyOrderedUnder(\subseteq, SUBSET (1..2)) /\ ~IsTotallyOrderedUnder(\subseteq, SUBSET (1..2))
ASSUME IsIrreflexive(Before, 1..3) /\ IsAsymmetric(Before, 1..3) /\ ~IsTransitive(Before, 1..3) /\ ~IsSymmetric(Before, 1..3)
ASSUME TransitiveClosure(Before, 1..3) = Below /\ ReflexiveTransitiveClosure(Before, 1..3)[2, 2] /\ ~IsConnected(Before, 1..3)

---- \* Graphs and UndirectedGraphs
Chain == [node |-> 1..3, edge |-> {<<1, 2>>, <<2, 3>>}]
Ring == GraphUnion(Chain, [node |-> {}, edge |-> {<<3, 1>>}])
ASSUME IsDag(Chain) /\ HasCycle(Ring) /\ IsStronglyConnected(Ring) /\ ~IsStronglyConnected(Chain) /\ IsTreeWithRoot(Chain, 3)
ASSUME Roots(Chain) = {1} /\ Leaves(Chain) = {3} /\ Ancestors(Chain, 3) = 1..2 /\ Descendants(Ring, 1) = 1..3 /\ InDegree(Chain, 1) = 0
ASSUME AreConnectedIn(1, 3, Chain) /\ ~ConnectionsIn(Chain)[3, 1] /\ Cardinality(SimplePath(Ring)) = 9 /\ <<3, 1, 2, 3>> \in Path(Ring)
ASSUME IsUndirectedGraph(GraphUnion(Chain, Transpose(Chain))) /\ IsBipartiteWithPartitions(Chain, {1, 3}, {2})
ASSUME Cardinality(DirectedSubgraph(Chain)) = 13 /\ Cardinality(Graphs(1..2)) = 16 /\ IsDirectedGraph(EmptyGraph)
Islands == [node |-> 1..3, edge |-> {{1, 2}}]
ASSUME U!ConnectedComponents(Islands) = {1..2, {3}} /\ U!AreConnectedIn(2, 1, Islands) /\ ~U!IsStronglyConnected(Islands)
ASSUME U!IsLoopFreeUndirectedGraph(Islands) /\ Cardinality(U!SimplePath(Islands)) = 5 /\ Islands \in U!UndirectedGraphs(1..3)

---- \* Numbers
ASSUME 12 & 10 = 8 /\ 12 | 10 = 14 /\ 12 ^^ 10 = 6 /\ Not(10) = 5 /\ shiftR(13, 2) = 3 /\ factorial[5] = 120 /\ choose(5, 2) = 10
ASSUME D!Add(D!Half(D!One), D!Half(D!One)) = D!One /\ D!Half(D!Zero) = D!Zero /\ D!PrettyPrint(D!Half(D!Half(D!One))) = "1/4"
ASSUME D!IsDyadicRational(D!One) /\ ~D!IsDyadicRational([num |-> 1, den |-> 6])

---- \* TLCExt and Randomization
ASSUME AssertEq(1, 1) /\ TLCNoOp(2) = 2 /\ TLCGetOrDefault(9, 4) = 4 /\ TLCGetAndSet(9, +, 1, 4) = 4 /\ TLCGet(9) = 5
ASSUME LET drawn == RandomSubset(2, 1..5) IN Cardinality(drawn) = 2 /\ drawn \subseteq 1..5
ASSUME RandomSetOfSubsets(3, 2, 1..4) \subseteq SUBSET (1..4)
====
