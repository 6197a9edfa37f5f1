cmake_minimum_required(VERSION 3.20.6...3.28.0)

project(AtlasReplay)

# The project has no public address yet; docs/slicer.md has the command that fills it in.
# The catalog's checker reads these lines as text, so they can hold no variable.
set(EXTENSION_HOMEPAGE "https://placeholder.invalid/SlicerAtlasReplay")
set(EXTENSION_ICONURL "https://placeholder.invalid/SlicerAtlasReplay/raw/main/AtlasReplay.png")
set(EXTENSION_SCREENSHOTURLS "https://placeholder.invalid/SlicerAtlasReplay/raw/main/docs/images/panel.png")

set(EXTENSION_CONTRIBUTORS "The AtlasReplay contributors")
set(EXTENSION_DESCRIPTION "Segments the prostate in T2 MRI by registering a prototype to the scan. Research software, not a medical device.")
set(EXTENSION_DEPENDS "PyTorch")
set(EXTENSION_LICENSE_FILE "${CMAKE_CURRENT_SOURCE_DIR}/LICENSE.txt")
set(EXTENSION_README_FILE "${CMAKE_CURRENT_SOURCE_DIR}/README.md")

find_package(Slicer REQUIRED)
include(${Slicer_USE_FILE})

add_subdirectory(AtlasReplayLib)
add_subdirectory(AtlasReplay)

include(${Slicer_EXTENSION_GENERATE_CONFIG})
include(${Slicer_EXTENSION_CPACK})
