//! Generates the Cascade message types from `proto/`, with no `protoc`.

fn main() -> Result<(), Box<dyn std::error::Error>> {
    println!("cargo:rerun-if-changed=proto");
    let descriptors = protox::compile(["cascade.proto"], ["proto"])?;
    // No message can be printed: most of them hold a token or a user's text.
    prost_build::Config::new()
        .skip_debug(["."])
        .compile_fds(descriptors)?;
    Ok(())
}
