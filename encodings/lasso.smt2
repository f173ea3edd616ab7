; The counterexamples to GetsThrough in Lasso.tla that have two states. State 2 is where the loop closes.
(set-logic QF_UF)
(declare-const open0 Bool) (declare-const through0 Bool)
(declare-const open1 Bool) (declare-const through1 Bool)
(declare-const open2 Bool) (declare-const through2 Bool)

(define-fun same ((o Bool) (t Bool) (o_ Bool) (t_ Bool)) Bool (and (= o_ o) (= t_ t)))
(define-fun swing ((o Bool) (t Bool) (o_ Bool) (t_ Bool)) Bool (and (= o_ (not o)) (= t_ t)))
(define-fun pass ((o Bool) (t Bool) (o_ Bool) (t_ Bool)) Bool (and o t_ (= o_ o)))
(define-fun next ((o Bool) (t Bool) (o_ Bool) (t_ Bool)) Bool (or (swing o t o_ t_) (pass o t o_ t_)))

; The path. Only its last step may stutter.
(assert (and (not open0) (not through0)))
(assert (next open0 through0 open1 through1))
(assert (or (next open1 through1 open2 through2) (same open1 through1 open2 through2)))

; The loop starts at the first state that claims to be at home, and the last step comes home.
(declare-const home_open Bool) (declare-const home_through Bool)
(declare-const starts0 Bool) (declare-const starts1 Bool)
(assert (=> starts0 (same open0 through0 home_open home_through)))
(assert (=> starts1 (same open1 through1 home_open home_through)))
(define-fun in_loop0 () Bool starts0)
(define-fun in_loop1 () Bool (or in_loop0 starts1))
(assert (and in_loop1 (same open2 through2 home_open home_through)))

; WF_vars(Pass): on some step of the loop, <<Pass>>_vars is disabled or taken.
(define-fun served ((o Bool) (t Bool) (o_ Bool) (t_ Bool)) Bool
  (or (not (and o (not t))) (and (pass o t o_ t_) (not (same o t o_ t_)))))
(assert (or (and in_loop0 (served open0 through0 open1 through1))
            (and in_loop1 (served open1 through1 open2 through2))))

; The negated property, <>(open /\ []~through). After the last position comes the whole loop.
(define-fun later2 () Bool (or (and in_loop0 through0) (and in_loop1 through1)))
(define-fun later1 () Bool (or through1 later2))
(define-fun later0 () Bool (or through0 later1))
(assert (or (and open0 (not later0)) (and open1 (not later1))))
(check-sat)
