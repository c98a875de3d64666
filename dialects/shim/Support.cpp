// What MLIR's C API lacks besides dialects: the input position of an op that has its own `loc`, and named passes.

#include "mlir/AsmParser/AsmParser.h"
#include "mlir/AsmParser/AsmParserState.h"
#include "mlir/Bytecode/BytecodeReader.h"
#include "mlir/CAPI/IR.h"
#include "mlir/CAPI/Pass.h"
#include "mlir/CAPI/Support.h"
#include "mlir/Parser/Parser.h"
#include "mlir/Pass/Pass.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/SourceMgr.h"

using namespace mlir;

namespace {

// Marks an opaque location that hides an input position. It prints as the location that it wraps.
TypeID inputPositionId() {
  static SelfOwningTypeID id;
  return id;
}

void recordInputPositions(const AsmParserState &state, llvm::SourceMgr &sources, StringAttr file) {
  unsigned buffer = sources.getMainFileID();
  for (const auto &definition : state.getOpDefs()) {
    const char *start = definition.loc.Start.getPointer();
    const auto &text = sources.getBufferInfo(buffer);
    unsigned line = text.getLineNumber(start);
    auto position = FileLineColLoc::get(file, line, start - text.getPointerForLineNumber(line) + 1);
    auto hidden = reinterpret_cast<uintptr_t>(position.getAsOpaquePointer());
    definition.op->setLoc(OpaqueLoc::get(hidden, inputPositionId(), definition.op->getLoc()));
  }
}

// Mirrors `PassDefinition` in src/pass.rs.
struct PassDefinition {
  MlirStringRef name, description;
  // The dialects that the pass may create, with commas between them.
  MlirStringRef dialects;
  const void *rust;
  bool (*checkOptions)(const void *rust, MlirStringRef options, MlirStringCallback complain, void *complaint);
  bool (*run)(const void *rust, MlirStringRef options, MlirOperation module);
};

struct RustPass : PassWrapper<RustPass, OperationPass<ModuleOp>> {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(RustPass)

  explicit RustPass(PassDefinition definition) : definition(definition) {}

  StringRef getName() const final { return getArgument(); }
  StringRef getArgument() const final { return unwrap(definition.name); }
  StringRef getDescription() const final { return unwrap(definition.description); }

  LogicalResult initializeOptions(StringRef text, function_ref<LogicalResult(const Twine &)> fail) final {
    options = text.str();
    std::string complaint;
    auto complain = [](MlirStringRef part, void *whole) { *static_cast<std::string *>(whole) += unwrap(part); };
    return definition.checkOptions(definition.rust, wrap(text), complain, &complaint) ? success() : fail(complaint);
  }

  // Loading by name keeps the headers of all those dialects out of this file.
  LogicalResult initialize(MLIRContext *context) final {
    for (StringRef dialect : llvm::split(unwrap(definition.dialects), ','))
      if (!context->getOrLoadDialect(dialect))
        return emitError(UnknownLoc::get(context)) << getArgument() << " needs the dialect '" << dialect << "'";
    return success();
  }

  void runOnOperation() final {
    if (!definition.run(definition.rust, wrap(StringRef(options)), wrap(getOperation().getOperation())))
      signalPassFailure();
  }

  PassDefinition definition;
  std::string options;
};

} // namespace

extern "C" {

// Parses text or bytecode, and does not verify it. Gives null after a diagnostic.
MlirModule redParse(MlirContext rawContext, MlirStringRef name, MlirStringRef contents) {
  MLIRContext *context = unwrap(rawContext);
  llvm::SourceMgr sources;
  sources.AddNewSourceBuffer(llvm::MemoryBuffer::getMemBufferCopy(unwrap(contents), unwrap(name)), SMLoc());
  llvm::MemoryBufferRef buffer = *sources.getMemoryBuffer(sources.getMainFileID());
  auto file = StringAttr::get(context, unwrap(name));
  ParserConfig config(context, /*verifyAfterParse=*/false);
  Block block;
  if (isBytecode(buffer)) {
    if (failed(readBytecodeFile(buffer, &block, config)))
      return {nullptr};
  } else {
    AsmParserState state;
    if (failed(parseAsmSourceFile(sources, &block, config, &state)))
      return {nullptr};
    recordInputPositions(state, sources, file);
  }
  Location start = FileLineColLoc::get(file, 0, 0);
  if (llvm::hasSingleElement(block) && isa<ModuleOp>(block.front())) {
    auto module = cast<ModuleOp>(block.front());
    module->remove();
    return wrap(module);
  }
  auto module = ModuleOp::create(start);
  module.getBody()->getOperations().splice(module.getBody()->end(), block.getOperations());
  return wrap(module);
}

// Splits a location from `redParse` into the input position and the location that the input gave.
bool redSplitLocation(MlirLocation location, MlirLocation *input, MlirLocation *given) {
  auto opaque = dyn_cast<OpaqueLoc>(unwrap(location));
  if (!opaque || opaque.getUnderlyingTypeID() != inputPositionId())
    return false;
  *input = wrap(Location::getFromOpaquePointer(reinterpret_cast<const void *>(opaque.getUnderlyingLocation())));
  *given = wrap(opaque.getFallbackLocation());
  return true;
}

// Undoes what `redParse` added to the locations in and under `op`.
void redForgetInputPositions(MlirOperation op) {
  AttrTypeReplacer replacer;
  replacer.addReplacement([](OpaqueLoc location) -> Attribute {
    if (location.getUnderlyingTypeID() != inputPositionId())
      return location;
    return LocationAttr(location.getFallbackLocation());
  });
  replacer.recursivelyReplaceElementsIn(unwrap(op), /*replaceAttrs=*/false, /*replaceLocs=*/true);
}

void redRegisterPass(PassDefinition definition) {
  registerPass([definition] { return std::make_unique<RustPass>(definition); });
}

// Gives null if the pass does not take these options.
MlirPass redCreatePass(PassDefinition definition, MlirStringRef options) {
  auto pass = std::make_unique<RustPass>(definition);
  if (failed(pass->initializeOptions(unwrap(options), [](const Twine &) { return failure(); })))
    return {nullptr};
  return wrap(static_cast<Pass *>(pass.release()));
}

bool redIsPass(MlirStringRef name) { return PassInfo::lookup(unwrap(name)) || PassPipelineInfo::lookup(unwrap(name)); }

// Adds `name{options}` as `mlir-opt --name=options` does: nested, if the pass runs on something inside the module.
bool redAddPass(MlirPassManager manager, MlirStringRef name, MlirStringRef options, MlirStringCallback complain,
                void *complaint) {
  const PassRegistryEntry *entry = PassInfo::lookup(unwrap(name));
  if (!entry)
    entry = PassPipelineInfo::lookup(unwrap(name));
  unwrap(manager)->setNesting(OpPassManager::Nesting::Implicit);
  return entry && succeeded(entry->addToPipeline(*unwrap(manager), unwrap(options), [&](const Twine &message) {
    complain(wrap(StringRef(message.str())), complaint);
    return failure();
  }));
}
}
