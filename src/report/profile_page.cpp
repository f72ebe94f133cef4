#include "report/profile_report.h"

namespace headrace {
namespace {

#include "page_files.inc"

// Without a `<`, no name can close the script element that holds the data, or open a comment in it.
std::string inert_json(std::string_view json) {
  std::string inert;
  for (const char letter : json) {
    if (letter == '<') {
      inert += "\\u003c";
    } else {
      inert += letter;
    }
  }
  return inert;
}

void fill_slot(std::string& page, std::string_view slot, std::string_view content) {
  page.replace(page.find(slot), slot.size(), content);
}

}  // namespace

std::string profile_page(const Profile& profile) {
  std::string page(kPageMarkup);
  fill_slot(page, "{{style}}", kPageStyle);
  fill_slot(page, "{{script}}", kPageScript);
  // The data comes last, since a name may look like a slot.
  fill_slot(page, "{{profile}}", inert_json(profile_json(profile, -1)));
  return page;
}

}  // namespace headrace
