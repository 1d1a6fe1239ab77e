"""The ways in which cases differ. The first value of each axis is the plain one, and is left out of a case's id."""

AXES = {
    "variant": ("usual", "inplace", "out"),
    "dtype": ("float32", "bfloat16", "float16", "float64", "int64", "uint8", "bool"),
    "size": ("matrix", "odd", "wide", "ones", "line", "large"),
    "dim": ("first", "lastdim", "middledim"),
    # A view is either passed in as an input, or taken inside the graph.
    "layout": (
        "contiguous",
        "transposed_input",
        "transposed_graph",
        "permuted_input",
        "permuted_graph",
        "stepped_input",
        "stepped_graph",
        "stepped_transposed_input",
        "stepped_transposed_graph",
        "expanded_input",
        "expanded_graph",
        "offset_input",
        "offset_graph",
    ),
    "index": (
        "unique",
        "duplicate",
        "negative",
        "int32",
        "0d",
        "empty",
        "single",
        "broadcast",
        "strided",
        "constant",
        "computed",
    ),
    "source": (
        "input",
        "src_transposed",
        "src_expanded",
        "src_constant",
        "src_view",
        "src_copy",
        "src_sibling",
        "src_int64",
        "src_float64",
    ),
    "before": ("nothing", "pointwise_before", "mutated_before", "zeros_before"),
    "after": (
        "nothing",
        "sum_after",
        "pointwise_after",
        "dest_mutated_after",
        "src_mutated_after",
        "result_mutated_after",
        "dest_read_after",
        "twice",
    ),
    "shapes": ("static", "dynamic"),
    "autograd": ("none", "backward", "grad", "vmap", "jvp"),
    "invalid": ("valid", "bad_src_width", "bad_src_length", "bad_index_dtype", "bad_index_high", "bad_index_negative"),
}
SOURCES_OF_ANOTHER_DTYPE = ("src_int64", "src_float64")
INDICES_OUT_OF_RANGE = ("bad_index_high", "bad_index_negative")

# Each size with a second one, which a dynamic graph must serve too. `wide` is past every vector width.
SHAPES = {
    "matrix": ((6, 4), (9, 5)),
    "odd": ((5, 7, 3), (7, 9, 5)),
    "wide": ((24, 5, 40), (35, 6, 19)),
    "ones": ((5, 1, 1), (8, 1, 1)),
    "line": ((37,), (70,)),
    "large": ((130, 257), (67, 515)),
}
