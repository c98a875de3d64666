//! Compiles a TTIR file to a code object again and again in one process, and prints the milliseconds of each compile.
//! `compile_time.py` runs it.

use std::error::Error;
use std::time::Instant;

fn main() -> Result<(), Box<dyn Error>> {
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    let [path, chip, num_warps, count] = &arguments[..] else {
        return Err("usage: compile_loop KERNEL.ttir CHIP WARPS COUNT".into());
    };
    let mut options = red_opt::Options::new(chip);
    options.num_warps = Some(num_warps.parse()?);
    for _ in 0..count.parse::<u32>()? {
        let start = Instant::now();
        red_opt::compile(path, std::fs::read(path)?, &options)?;
        println!("{}", start.elapsed().as_secs_f64() * 1e3);
    }
    Ok(())
}
