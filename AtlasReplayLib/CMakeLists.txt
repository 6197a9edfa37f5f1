file(GLOB_RECURSE scripts CONFIGURE_DEPENDS RELATIVE "${CMAKE_CURRENT_SOURCE_DIR}" *.py)
file(GLOB_RECURSE resources CONFIGURE_DEPENDS RELATIVE "${CMAKE_CURRENT_SOURCE_DIR}" *.html *.js models/*.safetensors)

# WITH_SUBDIR puts the library beside AtlasReplay.py, as a package.
slicerMacroBuildScriptedModule(
  NAME AtlasReplayLib
  SCRIPTS ${scripts}
  RESOURCES ${resources} requirements.txt py.typed
  WITH_SUBDIR
  )
