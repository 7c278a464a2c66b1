//! Lists the targets, writes their seeds, and turns an input into the files that it stands for.

use std::error::Error;
use std::fs;
use std::path::Path;

use tatami_fuzz::{TARGETS, Target};

fn main() -> Result<(), Box<dyn Error>> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    match arguments.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["targets"] => TARGETS.iter().for_each(|target| println!("{}", target.name)),
        ["seeds", target, folder] => {
            for seed in (Target::named(target).seeds)() {
                fs::write(Path::new(folder).join(&blake3::hash(&seed).to_hex()[..16]), seed)?;
            }
        }
        ["files", target, input, folder] => {
            let files = Target::named(target).files.ok_or("this target's inputs are not files")?;
            files(&fs::read(input)?).save(Path::new(folder));
        }
        _ => return Err("usage: corpus targets | seeds TARGET FOLDER | files TARGET INPUT FOLDER".into()),
    }
    Ok(())
}
