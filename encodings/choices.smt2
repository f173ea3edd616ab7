(set-logic QF_UF)
; The inputs. A field with more than two values has an input for each, and exactly one is true.
; A transition keeps the fields that it does not name. In the others, an omitted value is false.
(declare-const |"a" in waiting| Bool)
(declare-const |"b" in waiting| Bool)
(declare-const |served = "a"| Bool) (declare-const |served = "b"| Bool) (declare-const |served = "nobody"| Bool)
(declare-const |choice 0.1| Bool)
(declare-const |choice 1.1| Bool)

; Init 1: Init
(define-fun |Init 1 guard| () Bool true)
(define-fun |Init 1 gives "a" in waiting| () Bool |choice 0.1|)
(define-fun |Init 1 gives "b" in waiting| () Bool |choice 1.1|)
(define-fun |Init 1 gives served = "nobody"| () Bool true)

; Next 1: Serve
(define-fun |Next 1 guard| () Bool |"a" in waiting|)
(define-fun |Next 1 gives "a" in waiting| () Bool false)
(define-fun |Next 1 gives served = "a"| () Bool true)

; Next 2: Serve
(define-fun |Next 2 guard| () Bool |"b" in waiting|)
(define-fun |Next 2 gives "b" in waiting| () Bool false)
(define-fun |Next 2 gives served = "b"| () Bool true)

; The checks.
(define-fun |Gone| () Bool (and (or (not |"a" in waiting|) (not |served = "a"|)) (or (not |"b" in waiting|) (not |served = "b"|))))
