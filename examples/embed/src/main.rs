//! Converts a TTIR file in a pipeline of its own, then compiles it for an AMD chip.

use std::error::Error;

use red_opt::melior::Context;
use red_opt::melior::ir::Module;
use red_opt::melior::pass::{PassManager, transform};
use red_opt::{Accumulate, Options};

fn main() -> Result<(), Box<dyn Error>> {
    let path = std::env::args().nth(1).ok_or("usage: embed KERNEL.ttir")?;
    let ttir = std::fs::read_to_string(&path)?;

    let context = Context::new();
    red_opt::register(&context);
    let mut module = Module::parse(&context, &ttir).ok_or("the TTIR does not parse")?;
    let passes = PassManager::new(&context);
    passes.add_pass(red_opt::tt_to_linalg_pass(Accumulate::F32));
    passes.add_pass(transform::create_cse());
    passes.run(&mut module)?;
    println!("{}", module.as_operation());

    let mut options = Options::new("gfx942");
    options.num_warps = Some(2);
    let compiled = red_opt::compile(&path, &ttir, &options)?;
    println!("{} bytes of code, launched as {}", compiled.code_object.len(), compiled.launch_info);
    Ok(())
}
