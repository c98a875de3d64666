//! The pass manager that the command line asks for.

use melior::Context;
use melior::ir::operation::OperationPrintingFlags;
use melior::pass::{PassIrPrintingOptions, PassManager};
use red_passes::{mlir, named};

use super::arguments::Arguments;

/// An error holds a complaint about the command line.
pub fn manager<'c>(context: &'c Context, arguments: &Arguments) -> Result<PassManager<'c>, String> {
    named::set_defaults(arguments.conversion());
    let manager = PassManager::new(context);
    for (name, options) in &arguments.passes {
        red_dialects::pass::add_by_name(&manager, name, options)
            .map_err(|complaint| format!("--{name} does not take '{options}': {complaint}"))?;
    }
    if let Some(pipeline) = &arguments.pass_pipeline {
        named::register();
        mlir::register_upstream_passes();
        mlir::add_pipeline(&manager, without_anchor(pipeline))
            .map_err(|complaint| format!("bad --pass-pipeline: {}", complaint.trim_end()))?;
    }
    if arguments.mlir_print_ir_before_all || arguments.mlir_print_ir_after_all {
        manager.enable_ir_printing(&PassIrPrintingOptions {
            before_all: arguments.mlir_print_ir_before_all,
            after_all: arguments.mlir_print_ir_after_all,
            module_scope: false,
            on_change: false,
            on_failure: false,
            flags: printing_flags(arguments),
            tree_printing_path: Default::default(),
        });
    }
    if arguments.mlir_timing {
        mlir::enable_timing(&manager);
    }
    Ok(manager)
}

pub fn printing_flags(arguments: &Arguments) -> OperationPrintingFlags {
    let mut flags = OperationPrintingFlags::new().enable_debug_info(arguments.mlir_print_debuginfo, false);
    if arguments.mlir_print_op_generic {
        flags = flags.print_generic_operation_form();
    }
    if arguments.mlir_print_local_scope { flags.use_local_scope() } else { flags }
}

/// `mlir-opt` wants a pipeline wrapped in the name of the op that it runs on, which for us is always the module.
fn without_anchor(pipeline: &str) -> &str {
    let inside = |anchor| pipeline.trim().strip_prefix(anchor)?.trim_start().strip_prefix('(')?.strip_suffix(')');
    inside("builtin.module").or_else(|| inside("any")).unwrap_or(pipeline)
}
