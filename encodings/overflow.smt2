(set-logic QF_UF)
; The inputs. A field with more than two values has an input for each, and exactly one is true.
; A transition keeps the fields that it does not name. In the others, an omitted value is false.
(declare-const |Len(queue) = 0| Bool) (declare-const |Len(queue) = 1| Bool) (declare-const |Len(queue) = 2| Bool)

; Init 1: Init
(define-fun |Init 1 guard| () Bool true)
(define-fun |Init 1 gives Len(queue) = 0| () Bool true)

; Next 1: Push
(define-fun |Next 1 guard| () Bool true)
(define-fun |Next 1 gives Len(queue) = 1| () Bool |Len(queue) = 0|)
(define-fun |Next 1 gives Len(queue) = 2| () Bool |Len(queue) = 1|)
(define-fun |Next 1 overflow| () Bool |Len(queue) = 2|)

; Next 2: Pop
(define-fun |Next 2 guard| () Bool (not |Len(queue) = 0|))
(define-fun |Next 2 gives Len(queue) = 0| () Bool (not |Len(queue) = 2|))
(define-fun |Next 2 gives Len(queue) = 1| () Bool |Len(queue) = 2|)

; The checks.
(define-fun |FirstIsJob| () Bool true)
(define-fun |FirstIsJob undefined| () Bool |Len(queue) = 0|)
