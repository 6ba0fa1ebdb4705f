// Every pass, for the generated reference.

include "include/cogway/Transforms/Passes.td"
include "include/cogway/CodeGen/Passes.td"
