// The `tt` dialect: its types, enums and attributes. The numbers are those of Triton's generic form.

#ifndef RED_TRITON_TD
#define RED_TRITON_TD

include "mlir/IR/AttrTypeBase.td"
include "mlir/IR/EnumAttr.td"
include "mlir/IR/OpBase.td"

def Triton : Dialect {
  let name = "tt";
  let cppNamespace = "::red::tt";
  let summary = "Triton's TTIR, as Triton 2.1 to 3.9 print it";
  let useDefaultTypePrinterParser = 1;
  let useDefaultAttributePrinterParser = 1;
}

def PointerType : TypeDef<Triton, "Pointer"> {
  let mnemonic = "ptr";
  let summary = "pointer";
  let parameters = (ins "::mlir::Type":$pointee, "unsigned":$addressSpace);
  let hasCustomAssemblyFormat = 1;
}

def DescriptorType : TypeDef<Triton, "Descriptor"> {
  let mnemonic = "tensordesc";
  let summary = "tensor descriptor";
  let parameters = (ins "::mlir::RankedTensorType":$block);
  let hasCustomAssemblyFormat = 1;
}

def Scalar : AnyTypeOf<[AnyFloat, AnySignlessInteger, PointerType], "number or pointer">;
class TileOf<list<Type> elements> : StaticShapeTensorOf<elements>;
class ScalarOrTileOf<Type element> : AnyTypeOf<[element, TileOf<[element]>], element.summary # ", or a tensor of them">;
def Tile : TileOf<[Scalar]>;
def Values : ScalarOrTileOf<Scalar>;
def Floats : ScalarOrTileOf<AnyFloat>;
def Integers : ScalarOrTileOf<AnySignlessInteger>;
def Booleans : ScalarOrTileOf<I1>;
def Pointers : ScalarOrTileOf<PointerType>;

class Choice<string name, list<I32EnumAttrCase> cases> : I32EnumAttr<name, name, cases> {
  let cppNamespace = "::red::tt";
}
class Case<string spelling, int number> : I32EnumAttrCase<"is_" # spelling, number, spelling>;
// Cases numbered from `first`, in the order given.
class Counted<string name, int first, list<string> spellings>
    : Choice<name, !foreach(index, !range(spellings), Case<spellings[index], !add(first, index)>)>;

def AtomicKind : Counted<"AtomicKind", 1, ["and", "or", "xor", "add", "fadd", "max", "min", "umax", "umin", "exch"]>;
def Axis : Counted<"Axis", 0, ["x", "y", "z"]>;
def Caching : Counted<"Caching", 1, ["none", "ca", "cg", "wb", "cs", "wt", "cv"]>;
def Eviction : Counted<"Eviction", 1, ["evict_normal", "evict_first", "evict_last"]>;
def NanRule : Choice<"NanRule", [Case<"none", 0>, Case<"all", 65535>]>;
def Ordering : Counted<"Ordering", 1, ["relaxed", "acquire", "release", "acq_rel"]>;
def Padding : Counted<"Padding", 1, ["zero", "nan"]>;
def Precision : Counted<"Precision", 0, ["tf32", "tf32x3", "ieee", "bf16x3", "bf16x6"]>;
def ReduceKind : Counted<"ReduceKind", 1, ["add", "min", "max", "inc", "dec", "and", "or", "xor"]>;
def Rounding : Counted<"Rounding", 0, ["rtz", "rtne"]>;
def ScaledFormat : Counted<"ScaledFormat", 0, ["e4m3", "e5m2", "e2m3", "e3m2", "e2m1", "bf16", "fp16"]>;
def Scope : Counted<"Scope", 1, ["gpu", "cta", "sys"]>;

def CachePolicy : AttrDef<Triton, "CachePolicy"> {
  let mnemonic = "cache_policy";
  let parameters = (ins EnumParameter<Caching>:$cache_modifier, EnumParameter<Eviction>:$eviction_policy);
  let assemblyFormat = "`<` struct(params) `>`";
}

#endif
