#[test]
fn each_kernel_converts_as_before() {
    insta::glob!("kernels/*.ttir", |path| {
        let ttir = std::fs::read(path).unwrap();
        let linalg = red_opt::to_linalg(&path.to_string_lossy(), ttir, Default::default()).unwrap();
        insta::assert_snapshot!("linalg", linalg);
    });
}
