---- MODULE Variants ----
\* A variant is a record of a tag and a value, as it is in an ITF trace.

UNIT == "U_OF_UNIT"
Variant(tag, value) == [tag |-> tag, value |-> value]
VariantTag(variant) == variant.tag
VariantGetUnsafe(tag, variant) == variant.value
VariantGetOrElse(tag, variant, default) == IF variant.tag = tag THEN variant.value ELSE default
VariantFilter(tag, variants) == {tagged.value : tagged \in {variant \in variants : variant.tag = tag}}
====
