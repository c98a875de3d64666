// The one op of `ttg` that TTIR holds: newer Tritons print it for `tl.debug_barrier`.

include "mlir/IR/OpBase.td"

def TritonGpu : Dialect {
  let name = "ttg";
  let cppNamespace = "::red::ttg";
}

def BarrierOp : Op<TritonGpu, "barrier"> {
  // One bit for each kind of memory that the barrier orders.
  let arguments = (ins I32Attr:$addrSpace);
  let hasCustomAssemblyFormat = 1;
}
