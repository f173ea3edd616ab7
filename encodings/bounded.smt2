(set-logic QF_UF)
; The inputs. A field with more than two values has an input for each, and exactly one is true.
; A transition keeps the fields that it does not name. In the others, an omitted value is false.
(declare-const |n = 0| Bool) (declare-const |n = 1| Bool) (declare-const |n = 2| Bool)
(declare-const |next n = 0| Bool) (declare-const |next n = 1| Bool) (declare-const |next n = 2| Bool)

; Init 1: Init
(define-fun |Init 1 guard| () Bool true)
(define-fun |Init 1 gives n = 0| () Bool true)

; Next 1: Next
(define-fun |Next 1 guard| () Bool true)
(define-fun |Next 1 gives n = 0| () Bool |n = 2|)
(define-fun |Next 1 gives n = 1| () Bool |n = 0|)
(define-fun |Next 1 gives n = 2| () Bool |n = 1|)

; The checks.
(define-fun |constraint| () Bool (not |n = 2|))
(define-fun |Rising| () Bool (or (and (not |next n = 0|) |n = 0|) (and |n = 0| |next n = 0|) (and |n = 1| |next n = 1|) (and |n = 1| |next n = 2|) (and |n = 2| |next n = 2|)))
