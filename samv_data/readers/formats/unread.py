"""Formats that hold data and are not read, each with a line that converts it."""

from pathlib import Path

R_DATA = ("R's RData", """Rscript -e 'for (name in load("{file}")) write.csv(get(name), paste0(name, ".csv"))'""")
PANDAS = """python -c 'import pandas; pandas.{call}("{file}").to_csv("{stem}.csv", index=False)'"""
MUTATION_COUNTS = (
    """python -c 'import pandas; maf = pandas.read_csv("{file}", sep="\\t", comment="#");"""
    """ pandas.crosstab(maf.Tumor_Sample_Barcode, maf.Hugo_Symbol).to_csv("{stem}_counts.csv")'"""
)
MAF = ".maf"
MAF_COLUMNS = (b"Tumor_Sample_Barcode", b"Variant_Classification")  # They tell one that has another suffix.

# For each suffix, the format's name and the command.
UNREAD = {
    **dict.fromkeys((".rdata", ".rda"), R_DATA),
    ".rds": ("R's RDS", """Rscript -e 'write.csv(readRDS("{file}"), "{stem}.csv")'"""),
    **dict.fromkeys((".sav", ".zsav"), ("SPSS", "pip install pyreadstat; " + PANDAS.replace("{call}", "read_spss"))),
    **dict.fromkeys((".sas7bdat", ".xpt"), ("SAS", PANDAS.replace("{call}", "read_sas"))),
    ".xls": ("Excel 97", "pip install xlrd; " + PANDAS.replace("{call}", "read_excel")),
    MAF: ("MAF, which has a row for each mutation", MUTATION_COUNTS),
    ".zip": ("a zip archive", "python -m zipfile -e '{file}' '{stem}'"),
    **dict.fromkeys((".tar", ".tgz"), ("a tar archive", "tar -xf '{file}'")),
    ".bz2": ("bzip2", "bunzip2 -k '{file}'"),
    ".xz": ("xz", "unxz -k '{file}'"),
    ".biom": ("BIOM", "biom convert -i '{file}' -o '{stem}.tsv' --to-tsv"),
    ".qza": ("a QIIME 2 artefact", "qiime tools export --input-path '{file}' --output-path '{stem}'"),
    ".loom": ("Loom", """python -c 'import anndata; anndata.io.read_loom("{file}").write_h5ad("{stem}.h5ad")'"""),
    ".zarr": ("Zarr", """python -c 'import anndata; anndata.read_zarr("{file}").write_h5ad("{stem}.h5ad")'"""),
    ".vcf": ("VCF", "plink2 --vcf '{file}' --export A --out '{stem}'"),
}


def how_to_convert(path: Path, stem: str, suffix: str) -> str:
    """Two sentences that name the format of one of the `UNREAD` files, and the way out."""
    format_name, command = UNREAD[suffix]
    return f"The format of {path.name}, {format_name}, is not read. This converts it: " + command.format(
        file=path.name, stem=stem
    )
