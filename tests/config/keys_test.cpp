#include <gmock/gmock.h>

#include "config/document.hpp"
#include "config/keys/types.hpp"
#include "tests/config/key_reference.hpp"
#include "tests/support/bench.hpp"

namespace weft::test {
namespace {

using testing::HasSubstr;

TEST(KeyReference, TheSchemasAndThePagesAreAsTheTablesGiveThem) {
  for (const auto& [path, text] : key_reference_files()) {
    EXPECT_TRUE(read_file(fixture("../../" + path), largest_document) == text)
        << path << " is stale. Run ./dev keys, and commit what it writes.";
  }
}

// A feature as its author would add it, with a type and a table of its own.

struct Colour {
  bool is_red = false;
};

Colour parse_colour(std::string_view text) {
  if (text != "red" && text != "green") throw InputError{quote(text) + " is not a colour; use red or green"};
  return {text == "red"};
}

std::string to_text(Colour colour) { return colour.is_red ? "red" : "green"; }

struct Flash {
  Colour colour;
  Duration time = std::chrono::seconds{1};
  std::optional<std::uint8_t> repeats;
};

struct Panel {
  Bytes memory = kilobytes(2);
  std::map<std::string, std::vector<Flash>> lamps;
};

const keys::Table& panel_keys() {
  using namespace keys;
  using namespace std::chrono_literals;
  static const Table flash{
      "A flash",
      {key("colour", &Flash::colour, scalar("colour", parse_colour), "Its colour").required_like("red"),
       key("time", &Flash::time, duration(1ms, 10s), "Its length"),
       key("repeats", &Flash::repeats, Integer{1, 9}, "How often").by_default("for ever")}};
  static const Table panel{
      "The panel",
      {key("memory", &Panel::memory, size(Bytes{1}, megabytes(1)), "Its memory").hidden_by_default(),
       key("lamps", &Panel::lamps, by_name(list_of(map_of<Flash>(flash))), "What each lamp does")
           .at_most(2, "a panel has at most {} lamps")}};
  return panel;
}

Panel panel_of(const std::string& yaml) { return panel_keys().read_as<Panel>(parse_document(yaml, "panel.yaml")); }

TEST(KeyTable, ReadsNamedListsOfMapsAndShowsThemWithTheirDefaults) {
  const Panel panel =
      panel_of("LAMPS: {Left: [{colour: red, repeats: 3}, {colour: green, time: 5ms}], b: {colour: red}}");

  ASSERT_EQ(panel.lamps.at("Left").size(), 2U);
  EXPECT_TRUE(panel.lamps.at("Left")[0].colour.is_red);
  EXPECT_EQ(panel.lamps.at("Left")[0].repeats, 3);
  const std::string shown = json_text(panel_keys().show(panel));
  EXPECT_EQ(shown, R"({"lamps":{"Left":[{"colour":"red","time":"1s","repeats":3},{"colour":"green","time":"5ms"}],)"
                   R"("b":[{"colour":"red","time":"1s"}]}})");
  EXPECT_EQ(json_text(panel_keys().show(panel_of(shown))), shown);
  EXPECT_EQ(json_text(panel_keys().show(panel_of("memory: 3KB"))), R"({"memory":3000,"lamps":{}})");
}

TEST(KeyTable, RefusesAMistakeWithItsPlaceCauseAndRemedy) {
  const std::map<std::string, std::string> errors{
      {"lamps: {a: {color: red}}", "panel.yaml:1: lamps.a: unknown key 'color'; did you mean 'colour'?"},
      {"lamps: {a: {colour: blue}}", "panel.yaml:1: lamps.a.colour: 'blue' is not a colour; use red or green"},
      {"lamps: {a: {time: 1s}}", "panel.yaml:1: lamps.a: colour is missing; add it, like colour: red"},
      {"lamps: {a: [], b: [], c: []}", "panel.yaml:1: lamps: a panel has at most 2 lamps"},
      {"\nmemory: 2MB", "panel.yaml:2: memory: '2MB' is out of range; use " + to_text(Bytes{1}) + " to 1MB"},
  };
  for (const auto& mistake : errors) {
    EXPECT_THAT([&] { panel_of(mistake.first); }, testing::ThrowsMessage<InputError>(mistake.second));
  }
}

TEST(KeyTable, RefusesToReadWithoutTheStructThatItsRowsPointInto) {
  EXPECT_THAT([] { panel_keys().read_as<Flash>({}); }, testing::ThrowsMessage<std::logic_error>(HasSubstr("memory")));
}

TEST(KeyTable, GivesTheSchemaAndThePageEachRowsRangeDefaultAndHelp) {
  const std::string page = keys::reference_page({&panel_keys(), "panels.md", "Panels", ""});
  EXPECT_THAT(page, HasSubstr("| `memory` | size, " + to_text(Bytes{1}) + " to 1MB | `2KB` | Its memory |\n"));
  EXPECT_THAT(page, HasSubstr("## A flash\nThese keys go under `lamps.NAME`."));
  EXPECT_THAT(page, HasSubstr("| `colour` | colour | required | Its colour |\n"));
  EXPECT_THAT(page, HasSubstr("| `repeats` | 1 to 9 | for ever | How often |\n"));

  const Json flash = parse_json(keys::json_schema(panel_keys(), "A panel")).at("definitions").at("a-flash");
  EXPECT_EQ(json_text(flash.at("required")), R"(["colour"])");
  EXPECT_EQ(json_text(flash.at("properties").at("repeats")),
            R"({"description":"How often","type":"integer","minimum":1,"maximum":9})");
  EXPECT_EQ(json_text(flash.at("properties").at("time").at("default")), R"("1s")");
}

}  // namespace
}  // namespace weft::test
