//! Gives each function a debug scope, so that a downstream `mlir-translate` writes line tables for it.

use melior::ir::attribute::StringAttribute;
use melior::ir::operation::OperationLike;
use melior::ir::{Attribute, Location, OperationRef};
use red_dialects::ContextOf;

use crate::error::{Error, Result};
use crate::mlir;

pub(crate) fn add(module: OperationRef<'_, '_>) -> Result<()> {
    let context = &ContextOf::new(module);
    for function in mlir::children(module) {
        let origin = mlir::origin(function.location());
        let (Some(name), Some(place), Some(_)) =
            (mlir::text_attribute(function, "sym_name"), origin.python.or(origin.input), mlir::blocks(function).next())
        else {
            continue;
        };
        let quoted = |text: &str| StringAttribute::new(context, text).to_string();
        let (folder, file) = place.file.rsplit_once('/').unwrap_or(("", &place.file));
        let (name, file, line) = (quoted(&name), format!("<{} in {}>", quoted(file), quoted(folder)), place.line);
        let scope = format!(
            "#llvm.di_subprogram<id = distinct[0]<>, compileUnit = <id = distinct[1]<>, sourceLanguage = DW_LANG_C, \
             file = {file}, producer = \"red-opt\", isOptimized = true, emissionKind = LineTablesOnly>, \
             scope = #llvm.di_file{file}, name = {name}, linkageName = {name}, file = {file}, line = {line}, \
             scopeLine = {line}, subprogramFlags = \"Definition|Optimized\", type = <callingConvention = DW_CC_normal>>"
        );
        let scope = Attribute::parse(context, &scope).ok_or_else(|| Error::internal("MLIR refused a debug scope"))?;
        let location = Location::fused(context, &[function.location()], scope);
        // SAFETY: both are alive.
        unsafe { mlir_sys::mlirOperationSetLocation(function.to_raw(), location.to_raw()) };
    }
    Ok(())
}
