(set-logic QF_UF)
; The inputs. A field with more than two values has an input for each, and exactly one is true.
; A transition keeps the fields that it does not name. In the others, an omitted value is false.
(declare-const |lamp = "off"| Bool) (declare-const |lamp = "dim"| Bool) (declare-const |lamp = "bright"| Bool)
(declare-const |"off" in seen| Bool)
(declare-const |"dim" in seen| Bool)
(declare-const |"bright" in seen| Bool)

; Init 1: Init
(define-fun |Init 1 guard| () Bool true)
(define-fun |Init 1 gives lamp = "off"| () Bool true)
(define-fun |Init 1 gives "off" in seen| () Bool false)
(define-fun |Init 1 gives "dim" in seen| () Bool false)
(define-fun |Init 1 gives "bright" in seen| () Bool false)

; Next 1: Dim
(define-fun |Next 1 guard| () Bool |lamp = "off"|)
(define-fun |Next 1 gives lamp = "dim"| () Bool true)

; Next 2: Note
(define-fun |Next 2 guard| () Bool true)
(define-fun |Next 2 gives lamp = "bright"| () Bool true)
(define-fun |Next 2 gives "off" in seen| () Bool (or |"off" in seen| |lamp = "off"|))
(define-fun |Next 2 gives "dim" in seen| () Bool (or |"dim" in seen| |lamp = "dim"|))
(define-fun |Next 2 gives "bright" in seen| () Bool (or |"bright" in seen| |lamp = "bright"|))

; The checks.
(define-fun |Known| () Bool (or (and (or (not |"bright" in seen|) (not |lamp = "bright"|)) (or (not |"dim" in seen|) (not |lamp = "dim"|)) (or (not |"off" in seen|) (not |lamp = "off"|))) |lamp = "bright"|))
