"""Fixed names that every interface shares. Importing them loads nothing else."""

from pathlib import Path

COILS = ("surface", "endorectal")
DEVICES = ("auto", "cpu", "cuda")
SHIPPED_MODEL = Path(__file__).parent / "models" / "prostate.safetensors"

TRAINING_STEPS = 7000
FINETUNING_STEPS = 450
PROTOTYPE_SCANS = 7

# Image metadata in which a bare image from `read_scan` keeps what the reader learned from the file.
COIL_KEY = "AtlasReplay.coil"  # one of COILS
DOUBTS_KEY = "AtlasReplay.doubts"  # reasons for review, one a line
NOTES_KEY = "ITK_FileNotes"  # the one key that ITK carries in NIfTI too, as `descrip`
