headrace_folder(report USES driver)
target_link_libraries(headrace_report PRIVATE nlohmann_json::nlohmann_json)
# Nothing here is hot, and JSON is slow to optimise.
target_compile_options(headrace_report PRIVATE $<$<CONFIG:Release>:-O0>)

# The page's files become string literals, so that the binary needs no files beside it.
function(embed name)
  string(APPEND literals "constexpr std::string_view ${name} =\n")
  foreach(file IN LISTS ARGN)
    file(READ page/${file} text)
    string(APPEND literals "R\"page(${text})page\"\n")
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS page/${file})
  endforeach()
  set(literals "${literals};\n" PARENT_SCOPE)
endfunction()

set(literals)
embed(kPageMarkup page.html)
embed(kPageStyle page.css)
embed(kPageScript
      elements.js formats.js model.js colours.js summary.js graph_layout.js graph_paint.js graph_view.js
      search.js details.js timeline.js floor_plan.js layer_table.js main.js)
file(CONFIGURE OUTPUT page_files.inc CONTENT "@literals@" @ONLY)
target_include_directories(headrace_report PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
