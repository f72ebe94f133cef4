headrace_folder(dfc USES formats)
target_link_libraries(headrace_dfc PRIVATE nlohmann_json::nlohmann_json)
