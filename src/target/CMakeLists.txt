headrace_folder(target USES program LIBRARIES yaml-cpp)

# The built-in descriptions become string literals, so that the binary needs no files beside it.
set(literals)
foreach(device hailo8 hailo8l hailo10h hailo15h)
  file(READ devices/${device}.yaml text)
  string(APPEND literals "BuiltInTarget{\"${device}\", R\"yaml(${text})yaml\"},\n")
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS devices/${device}.yaml)
endforeach()
file(CONFIGURE OUTPUT built_in_targets.inc CONTENT "@literals@" @ONLY)
target_include_directories(headrace_target PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
