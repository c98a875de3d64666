use red_passes::mlir;

fn main() -> std::process::ExitCode {
    let context = mlir::context();
    for path in std::env::args().skip(1) {
        match mlir::parse(&context, &path, &std::fs::read(&path).unwrap_or_default()) {
            Ok(module) => print!("{}", mlir::print(module.as_operation())),
            Err(error) => eprintln!("{error}"),
        }
    }
    std::process::ExitCode::SUCCESS
}
