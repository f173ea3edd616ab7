"""Operators of well-known modules that a spec may refer to, but that cannot be evaluated."""

from smtmc.frontends.tla.parsing.syntax import Primitive

# Each entry is a name, a colon, and one digit per parameter: the arity of that parameter.
UNSUPPORTED_OPERATORS = {
    "CSV": "CSVWrite:000 CSVWriteRecord:0000",
    "DifferentialEquations": "Integrate:0000",
    "GraphViz": "DotDiGraph:011",
    "HTML": """HTMLFill:00 HTMLDocument:000 HTMLClass:00 HTMLAttribute:00 HTMLDefaultStyle: HTMLStyleSheet:0
        HTMLScriptFile:0 HTMLScript:0 HTMLLink:00 HTMLHeader:000 HTMLBody:0 HTMLFrame:00 HTMLGridContainer:000
        HTMLBox:0000 HTMLCircle:0000 HTMLText:00 HTMLSVG:0000 HTMLSize:00 HTMLNewLine:
        HTMLFlexCenterAttributes: HTMLJSLineElems:00 HTMLJSLine:0000 HTMLJSLineDash:0000 HTMLJSKeyListener:0
        HTMLJSNavigationKey:00""",
    "IOUtils": """IOSerialize:000 IODeserialize:00 Serialize:000 Deserialize:00 IOExec:0 IOEnvExec:00
        IOExecTemplate:00 IOEnvExecTemplate:000""",
    "Json": """JsonSerialize:00 ndJsonSerialize:00 ToJsonString:00 ToJsonArrayString:00
        ToJsonObjectString:00""",
    "NaturalsInduction": """NatInductiveDefHypothesis:002 NatInductiveDefConclusion:002
        FiniteNatInductiveDefHypothesis:00200 FiniteNatInductiveDefConclusion:00200""",
    "Reals": "Real: /:00 Infinity:",
    "RealTime": "RTBound:0000 RTnow:0",
    "ShiViz": "Host: Clock:",
    "Statistics": "ChiSquare:000",
    "SVG": """SVGElem:0000 Line:00000 Circle:0000 Rect:00000 Text:0000 Image:000000 Group:00 Svg:00
        SVGDoc:000000 SVGElemToString:0 SVGSerialize:000 NodeOfRingNetwork:00000 PointOnLine:000
        NodesOfDirectedMultiGraph:000""",
    "TLCExt": """AssertError:00 Trace: CounterExample: ToTrace:0 TLCDefer:0 PickSuccessor:0
        TLCEvalDefinition:0""",
    "Toolbox": "_TETrace: _TEPosition:",
    "VectorClocks": "IsCausalOrder:01 CausalOrder:0111",
    "WellFoundedInduction": """IsWellFoundedOn:00 LexPairOrdering:0000 LexProductOrdering:000 WFDefOn:002
        OpDefinesFcn:002 WFInductiveDefines:002 WFInductiveUnique:02 TransitiveClosureOn:00""",
}

# The proof libraries, and the modules that each extends. Only proofs refer to their theorems.
PROOF_LIBRARIES = {
    "TLAPS": "",
    "NaturalsInduction": "Integers",
    "WellFoundedInduction": "",
    "FiniteSetTheorems": "FiniteSets Functions WellFoundedInduction",
    "FunctionTheorems": "FiniteSets Functions WellFoundedInduction",
    "SequenceTheorems": "Sequences Functions WellFoundedInduction",
    "BagsTheorems": "Bags FiniteSetTheorems",
    "FiniteSetsExtTheorems": "FiniteSetsExt",
    "FiniteSetsExt_theorems": "FiniteSetsExt",
    "FoldsTheorems": "Folds FiniteSets",
    "GraphTheorems": "Graphs",
    "QuorumTheorems": "Quorum Integers FiniteSets",
    "SequencesExtTheorems": "SequencesExt WellFoundedInduction",
}


def get_unsupported_operators(module: str) -> dict[str, Primitive]:
    entries = [entry.split(":") for entry in UNSUPPORTED_OPERATORS.get(module, "").split()]
    return {name: Primitive(name, tuple(map(int, arities))) for name, arities in entries}
