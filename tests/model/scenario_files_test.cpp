// Files: profiles and their bases, encodings, limits and the bundle.
#include <catch2/catch.hpp>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <map>
#include <random>
#include <set>

#include "nicsim/bundle.hpp"
#include "nicsim/scenario.hpp"

namespace nicsim {
namespace {

namespace fs = std::filesystem;
using Catch::Contains;

class Folder {
 public:
  Folder() { REQUIRE(mkdtemp(path_.data()) != nullptr); }
  Folder(const Folder&) = delete;
  Folder& operator=(const Folder&) = delete;
  ~Folder() { fs::remove_all(path_); }

  [[nodiscard]] const std::string& path() const { return path_; }

  std::string write(const std::string& name, std::string_view text) {
    const fs::path file = fs::path(path_) / name;
    fs::create_directories(file.parent_path());
    std::ofstream(file, std::ios::binary) << text;
    return file;
  }

 private:
  std::string path_ = fs::temp_directory_path() / "nicsim-XXXXXX";
};

std::string repeated(std::string_view text, int times) {
  std::string result;
  for (int i = 0; i < times; ++i) result += text;
  return result;
}

TEST_CASE("a profile stands on its base, found beside the file that names it", "[scenario]") {
  Folder folder;
  folder.write("machines/old.toml", "base = ''\nseed = 2\ncpu.cores = 4");
  folder.write("machines/new.toml", R"(
    base = "old.toml"
    description = "A newer one"
    seed = { value = 3, origin = "measured", note = "why" }
    variants.lean.costs.scale = 0.5
    [calibration]
    anything = [{ goes = true }])");
  const Scenario scenario = Scenario::load(folder.write("a.toml", "profile = 'machines/new.toml'"));
  CHECK(scenario.profile_name() == folder.path() + "/machines/new.toml");

  std::map<std::string, Setting> settings;
  for (const Setting& setting : scenario.profile_settings()) settings[setting.key] = setting;
  CHECK(scenario.profile_settings().size() == 3);
  CHECK(settings.at("cpu.cores").value == Value(4));
  CHECK(settings.at("seed").value == Value(3));
  CHECK(settings.at("seed").origin == "measured");
  CHECK(settings.at("seed").note == "why");
  CHECK(settings.at("variants.lean.costs.scale").value == Value(0.5));
}

TEST_CASE("the default base is generic, and a file beats a bundled name", "[scenario]") {
  Folder folder;
  folder.write("ideal", "seed = 9");
  const Scenario scenario = Scenario::parse("profile = 'ideal'", "a", folder.path());
  CHECK(scenario.value("seed") == Value(9));
  CHECK(scenario.value("costs.irq") == Scenario::parse("").value("costs.irq"));
  CHECK(scenario.with_profile("ideal").quantity("costs.irq").terms.at(0).cycles == 0);
}

TEST_CASE("a cycle of bases is refused", "[scenario]") {
  Folder folder;
  folder.write("b.toml", "base = './a.toml'");
  const std::string first = folder.write("a.toml", "base = 'b.toml'");
  CHECK_THROWS_WITH(Scenario::parse("").with_profile(first),
                    Contains("b.toml:1: base") && Contains("cycle"));
}

TEST_CASE("a profile given to load() stands in for one that is missing", "[scenario]") {
  Folder folder;
  const std::string file = folder.write("a.toml", "profile = 'unfitted.toml'");
  CHECK_THROWS_WITH(Scenario::load(file),
                    Contains("a.toml:1: profile") && Contains("no such file"));
  CHECK(Scenario::load(file, "ideal").profile_name() == "ideal");
}

TEST_CASE("a swept profile is relative to the scenario", "[scenario]") {
  Folder folder;
  folder.write("p.toml", "seed = 7");
  const Scenario scenario = Scenario::load(folder.write("a.toml", "sweep.profile = ['p.toml']"));
  CHECK(scenario.with("profile", "p.toml").value("seed") == Value(7));
}

TEST_CASE("a snapshot needs no files", "[scenario]") {
  Value snapshot;
  {
    Folder folder;
    folder.write("p.toml", "seed = { value = 7, note = 'kept' }\n[variants.v]");
    const std::string file = folder.write("a.toml", R"(
      profile = "p.toml"
      sweep.seed = [1, 2]
      fit."costs.irq" = { spread = 2 }
      [[nic]]
      name = "eth0")");
    snapshot = Scenario::load(file).with("nic.eth0.rx_ring", 64).with("variant", "v").snapshot();
  }
  const Scenario restored = Scenario::restore(snapshot);
  CHECK(restored.value("seed") == Value(7));
  CHECK(restored.value("nic.eth0.rx_ring") == Value(64));
  CHECK(restored.snapshot() == snapshot);
  CHECK_THROWS_AS(Scenario::restore(ValueList{1, 2}), InputError);
}

TEST_CASE("text is read as editors save it", "[scenario]") {
  const std::string latin = "[NIC]\r\nrx-usecs = \"50\xB5s\"\r\n";
  std::string little;
  std::string big;
  for (const char c : latin) {
    little += {c, '\0'};
    big += {'\0', c};
  }
  const std::string marked = "\xEF\xBB\xBF[nic]\nrx_usecs = '50\u00B5s'";
  for (const std::string& text :
       {latin, marked, little, big, "\xFF\xFE" + little, "\xFE\xFF" + big}) {
    CHECK(Scenario::parse(text).quantity("nic.rx_usecs").number == 50e-6);
  }
  CHECK_THROWS_WITH(Scenario::parse(std::string("\x7F"
                                                "ELF\0\0",
                                                6)),
                    Contains("not text"));
}

TEST_CASE("size and nesting are limited", "[scenario]") {
  CHECK_THROWS_WITH(Scenario::parse(repeated("# padding\n", 200'000)), Contains("limit of 1MiB"));
  CHECK_THROWS_WITH(Scenario::parse(repeated("a.", 100'000) + "a = 1"), Contains("16 parts"));
  CHECK_THROWS_WITH(Scenario::parse(repeated("'=,'.", 100'000) + "a = 1"), Contains("16 parts"));
  CHECK_THROWS_WITH(Scenario::parse(repeated("a.b.c = 1\n", 30'000)), Contains("50000 dots"));
  CHECK_THROWS_WITH(Scenario::parse("a = " + repeated("[", 100'000)), Contains("depth"));
  CHECK_NOTHROW(Scenario::parse("seed = { value = 1, note = '" + repeated(".", 99) + "' } # " +
                                repeated(".", 99)));
}

TEST_CASE("a directory or a missing file is explained", "[scenario]") {
  Folder folder;
  const std::string inside = folder.write("scenario.toml", "");
  CHECK_THROWS_WITH(Scenario::load(folder.path()), Contains("a directory") && Contains(inside));
  CHECK_THROWS_WITH(Scenario::load(folder.path() + "/none.toml"), Contains("no such file"));
  CHECK_THROWS_WITH(Scenario::parse("").with_profile("idael.toml"),
                    Contains("Did you mean ideal?"));
}

TEST_CASE("every bundled scenario and profile loads under a name of its own", "[scenario]") {
  std::set<std::string> scenarios;
  std::set<std::string> profiles;
  for (const BundledFile& file : bundled_files()) {
    const fs::path path(file.path);
    CAPTURE(path);
    CHECK(bundled_text(file.path) == file.text);
    if (path.extension() != ".toml" || file.path.starts_with("model/drivers/")) continue;
    const bool in_testbed = file.path.starts_with("calibration/testbeds/");
    const std::string name = in_testbed ? path.parent_path().filename() : path.stem();
    if (in_testbed ? path.stem() == "scenario" : file.path.starts_with("scenarios/")) {
      CHECK(scenarios.insert(name).second);
      CHECK_NOTHROW(Scenario::load(name).check());
    } else {
      CHECK(profiles.insert(name).second);
      CHECK(Scenario::parse("").with_profile(name).profile_name() == name);
    }
  }
  CHECK(profiles.contains("generic"));
  CHECK(profiles.contains("ideal"));
}

TEST_CASE("damaged text is read or refused, and nothing else", "[scenario]") {
  const std::string sample = R"(variant = "v"
    costs.irq = { value = [["9cycles + 1ns", 2]], origin = 'fitted' }
    [[nic]]
    name = "eth0"
    irq_cpus = "0-1"
    [variants.v.peer.nic.eth0]
    rx_usecs = 5.0
    [sweep]
    "kernel.version" = ["6.1"])";
  REQUIRE_NOTHROW(Scenario::parse(sample).check());
  constexpr std::string_view kMarks = "[]{}.,='\"\\#\n -+0e9:\xFF";
  std::seed_seq seed{1};
  std::mt19937 random(seed);
  for (int round = 0; round < 3000; ++round) {
    std::string text = sample;
    for (int edit = 0; edit <= round % 3; ++edit) {
      const std::size_t at = random() % text.size();
      const std::size_t dropped = random() % 4;
      text.replace(at, dropped, 1, kMarks[random() % kMarks.size()]);
    }
    try {
      static_cast<void>(Scenario::parse(text, "a.toml").check());
    } catch (const InputError& error) {
      REQUIRE_THAT(error.what(), Catch::StartsWith("a.toml"));
    }
  }
}

}  // namespace
}  // namespace nicsim
