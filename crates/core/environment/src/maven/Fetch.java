import java.io.File;
import java.io.FileInputStream;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Paths;
import java.nio.file.StandardOpenOption;
import java.util.*;
import java.util.concurrent.*;
import java.util.regex.*;
import org.apache.maven.RepositoryUtils;
import org.apache.maven.model.*;
import org.apache.maven.model.building.*;
import org.apache.maven.model.io.xpp3.MavenXpp3Reader;
import org.apache.maven.model.resolution.*;
import org.apache.maven.repository.internal.*;
import org.codehaus.plexus.util.IOUtil;
import org.codehaus.plexus.util.xml.*;
import org.eclipse.aether.*;
import org.eclipse.aether.artifact.*;
import org.eclipse.aether.collection.CollectRequest;
import org.eclipse.aether.connector.basic.BasicRepositoryConnectorFactory;
import org.eclipse.aether.impl.DefaultServiceLocator;
import org.eclipse.aether.repository.*;
import org.eclipse.aether.resolution.*;
import org.eclipse.aether.spi.connector.RepositoryConnectorFactory;
import org.eclipse.aether.spi.connector.transport.TransporterFactory;
import org.eclipse.aether.transport.http.HttpTransporterFactory;

/**
 * Downloads all that `mvn test` needs for the POM in this folder, and runs none of it. It is Java 8,
 * since the project's own JDK compiles it.
 *
 * <p>Arguments: the local repository, one `group:artifact:version` to try in place of everything or
 * else an empty text, and each of the operator's repositories as `id=url`.
 */
public class Fetch implements MavenWorkspaceReader {
    static final String PLUGINS = "org.apache.maven.plugins";
    static final String SUREFIRE = "org.apache.maven.surefire:";
    static final String[] PROVIDERS = {"junit-platform", "junit4", "junit47", "junit3", "testng", "testng-utils"};
    static final Pattern COORDINATES = Pattern.compile("[\\w.-]+\\.[\\w-]+:[\\w.-]+(:[\\w.-]+){1,3}");

    final RepositorySystem system;
    final DefaultRepositorySystemSession session = MavenRepositorySystemUtils.newSession();
    final Map<String, String> urls = new LinkedHashMap<>();
    final Properties properties = new Properties();
    final List<String> profiles = new ArrayList<>();
    /** The repository's own POMs and the reactor's models, by `group:artifact`. */
    final Map<String, File> files = new HashMap<>();
    final Map<String, Model> reactor = new LinkedHashMap<>();
    final Map<String, Map<String, String>> resolvedPlugins = new ConcurrentHashMap<>();
    final Set<String> asked = ConcurrentHashMap.newKeySet();
    final ExecutorService pool = Executors.newFixedThreadPool(6);
    volatile boolean failed;

    public static void main(String[] arguments) throws Exception {
        Fetch fetch = new Fetch(arguments[0]);
        for (String repository : Arrays.asList(arguments).subList(2, arguments.length)) {
            fetch.urls.put(repository.split("=", 2)[0], repository.split("=", 2)[1]);
        }
        fetch.readSettings();
        fetch.findPoms(new File("/workspace"));
        try {
            fetch.readModule(new File("pom.xml").getCanonicalFile());
        } catch (ModelBuildingException error) {
            System.out.println(error.getMessage());
            System.exit(1);
        }
        for (Model model : fetch.reactor.values()) {
            if (!arguments[1].isEmpty()) {
                fetch.resolve(new DefaultArtifact(arguments[1]), fetch.remotes(model.getRepositories()), true);
                break;
            }
            fetch.pool.execute(() -> fetch.module(model));
        }
        fetch.pool.shutdown();
        fetch.pool.awaitTermination(1, TimeUnit.DAYS);
        System.exit(fetch.failed ? 1 : 0);
    }

    @SuppressWarnings("deprecation")
    Fetch(String local) {
        DefaultServiceLocator locator = MavenRepositorySystemUtils.newServiceLocator();
        locator.addService(RepositoryConnectorFactory.class, BasicRepositoryConnectorFactory.class);
        locator.addService(TransporterFactory.class, HttpTransporterFactory.class);
        system = locator.getService(RepositorySystem.class);
        urls.put("central", org.apache.maven.repository.RepositorySystem.DEFAULT_REMOTE_REPO_URL);
        // What os-maven-plugin would set, which is an extension and does not run here.
        String processor = System.getProperty("os.arch").equals("amd64") ? "x86_64" : "aarch_64";
        System.setProperty("os.detected.name", "linux");
        System.setProperty("os.detected.arch", processor);
        System.setProperty("os.detected.classifier", "linux-" + processor);
        session.setSystemProperties(System.getProperties());
        session.setConfigProperties(System.getProperties());
        session.setCache(new DefaultRepositoryCache());
        session.setWorkspaceReader(this);
        // The simple layout does not record where a file came from, so it serves any repository.
        session.setLocalRepositoryManager(system.newLocalRepositoryManager(session, new LocalRepository(new File(local), "simple")));
        session.setMirrorSelector(it -> it.getId().equals("central") ? remote("central", null) : null);
    }

    /** Takes the properties and the profiles from `.mvn/maven.config`. */
    void readSettings() throws IOException {
        File config = new File(".mvn/maven.config");
        String text = config.isFile() ? new String(Files.readAllBytes(config.toPath()), "UTF-8") : "";
        Matcher option = Pattern.compile("(?:^|\\s)-([DP])\\s*([^\\s=]+)(?:=(\\S*))?").matcher(text.replaceAll("(?m)^#.*", ""));
        while (option.find()) {
            if (option.group(1).equals("P")) profiles.addAll(Arrays.asList(option.group(2).split(",")));
            else properties.put(option.group(2), option.group(3) == null ? "true" : option.group(3));
        }
    }

    void findPoms(File folder) {
        for (File file : folder.listFiles()) {
            if (file.isDirectory()) findPoms(file);
            if (!file.getName().endsWith(".xml")) continue;
            try (FileInputStream in = new FileInputStream(file)) {
                Model raw = new MavenXpp3Reader().read(in, false);
                String group = raw.getGroupId() != null ? raw.getGroupId() : raw.getParent().getGroupId();
                files.put(group + ":" + raw.getArtifactId(), file);
            } catch (Exception notAPom) {
                // If it is a module's, building its model says what is wrong.
            }
        }
    }

    void readModule(File pom) throws ModelBuildingException, IOException {
        ModelBuildingRequest request = new DefaultModelBuildingRequest().setPomFile(pom).setProcessPlugins(true)
            .setValidationLevel(ModelBuildingRequest.VALIDATION_LEVEL_MINIMAL).setModelResolver(new Poms())
            .setSystemProperties(System.getProperties()).setUserProperties(properties).setActiveProfileIds(profiles);
        Model model = new DefaultModelBuilderFactory().newInstance().build(request).getEffectiveModel();
        if (reactor.put(model.getGroupId() + ":" + model.getArtifactId(), model) != null) return;
        for (String module : model.getModules()) {
            File path = new File(pom.getParentFile(), module).getCanonicalFile();
            readModule(path.isFile() ? path : new File(path, "pom.xml"));
        }
    }

    void module(Model model) {
        CollectRequest request = new CollectRequest().setRepositories(remotes(model.getRepositories()));
        request.setRootArtifact(new DefaultArtifact(model.getGroupId(), model.getArtifactId(), "pom", model.getVersion()));
        for (Dependency it : model.getDependencies()) {
            if (!"system".equals(it.getScope())) request.addDependency(convert(it));
        }
        if (model.getDependencyManagement() != null) {
            for (Dependency it : model.getDependencyManagement().getDependencies()) request.addManagedDependency(convert(it));
        }
        Map<String, String> classPath = resolve(request, "the dependencies of " + model.getArtifactId(), true);

        List<RemoteRepository> remotes = remotes(model.getPluginRepositories());
        List<RemoteRepository> all = new ArrayList<>(request.getRepositories());
        all.addAll(remotes);
        for (Extension it : model.getBuild().getExtensions()) {
            resolve(new DefaultArtifact(it.getGroupId(), it.getArtifactId(), "jar", it.getVersion()), remotes, true);
        }
        File extensions = new File(".mvn/extensions.xml");
        try {
            if (extensions.isFile()) named(Xpp3DomBuilder.build(new FileInputStream(extensions), "UTF-8"), model, all);
            for (Plugin plugin : plugins(model)) {
                String surefire = plugin(plugin, remotes).get(SUREFIRE + "surefire-booter");
                if (surefire != null) providers(surefire, classPath, all);
                named((Xpp3Dom) plugin.getConfiguration(), model, all);
                for (PluginExecution it : plugin.getExecutions()) named((Xpp3Dom) it.getConfiguration(), model, all);
            }
        } catch (Exception error) {
            failed = true;
            System.out.println(error);
        }
    }

    /** The declared plugins, and those that this Maven binds to the usual phases. */
    Collection<Plugin> plugins(Model model) throws IOException {
        Map<String, Plugin> plugins = new LinkedHashMap<>(model.getBuild().getPluginsAsMap());
        Map<String, Plugin> managed = model.getBuild().getPluginManagement().getPluginsAsMap();
        java.net.URL core = RepositoryUtils.class.getProtectionDomain().getCodeSource().getLocation();
        String bindings = IOUtil.toString(new java.net.URL("jar:" + core + "!/META-INF/plexus/components.xml").openStream());
        String packaged = model.getPackaging().replace("maven-", "");
        String bound = packaged.equals("pom") ? "clean|install" : "clean|install|resources|compiler|surefire|jar|" + Pattern.quote(packaged);
        Matcher binding = Pattern.compile(PLUGINS + ":(maven-(?:" + bound + ")-plugin):([^:]+):").matcher(bindings);
        while (binding.find()) {
            Plugin unnamed = new Plugin();
            unnamed.setArtifactId(binding.group(1));
            Plugin plugin = plugins.getOrDefault(unnamed.getKey(), managed.getOrDefault(unnamed.getKey(), unnamed)).clone();
            if (plugin.getVersion() == null) plugin.setVersion(binding.group(2));
            plugins.put(plugin.getKey(), plugin);
        }
        return plugins.values();
    }

    /** Gives the versions on the plugin's class path. */
    Map<String, String> plugin(Plugin plugin, List<RemoteRepository> remotes) throws IOException {
        String version = plugin.getVersion() == null ? "RELEASE" : plugin.getVersion();
        Artifact artifact = new DefaultArtifact(plugin.getGroupId(), plugin.getArtifactId(), "jar", version);
        CollectRequest request = new CollectRequest(new org.eclipse.aether.graph.Dependency(artifact, null), remotes);
        for (Dependency it : plugin.getDependencies()) request.addDependency(convert(it).setScope("runtime"));
        Map<String, String> classPath = resolvedPlugins.computeIfAbsent(artifact + " " + request.getDependencies(), key -> resolve(request, key, false));
        // Tests can run without most plugins, so a missing one is told and fails nothing.
        boolean isNeeded = !plugin.getArtifactId().matches("maven-(clean|install|deploy|site|jar)-plugin");
        if (classPath.isEmpty() && isNeeded && asked.add("missing " + artifact)) {
            String line = "airlock-problem: The Maven plugin " + artifact + " could not be downloaded.\n";
            Files.write(Paths.get(System.getenv("AIRLOCK_REPORT")), line.getBytes("UTF-8"), StandardOpenOption.APPEND);
        }
        return classPath;
    }

    /** What a plugin's settings name for it to resolve: annotation processors, signatures, protoc and so on. */
    void named(Xpp3Dom setting, Model model, List<RemoteRepository> remotes) {
        if (setting == null) return;
        String group = text(setting, "groupId", null), name = text(setting, "artifactId", null), version = text(setting, "version", null);
        if (group != null && name != null) {
            if (version == null && model.getDependencyManagement() != null) {
                for (Dependency it : model.getDependencyManagement().getDependencies()) {
                    if (it.getGroupId().equals(group) && it.getArtifactId().equals(name)) version = it.getVersion();
                }
            }
            String type = text(setting, "type", setting.getName().equals("signature") ? "signature" : "jar");
            if (version != null) resolve(new DefaultArtifact(group, name, text(setting, "classifier", ""), type, version), remotes, false);
        } else if (version != null && setting.getName().equals("googleJavaFormat")) {
            resolve(new DefaultArtifact("com.google.googlejavaformat", "google-java-format", "jar", version), remotes, false);
        } else if (setting.getValue() != null && !setting.getName().matches("(?i).*(include|exclude|ignore).*")
                && COORDINATES.matcher(setting.getValue().trim()).matches()) {
            // Plugins write group:artifact:version[:type[:classifier]].
            String[] parts = Arrays.copyOf(setting.getValue().trim().split(":"), 5);
            resolve(new DefaultArtifact(parts[0], parts[1], parts[4], parts[3] == null ? "jar" : parts[3], parts[2]), remotes, false);
        }
        for (Xpp3Dom child : setting.getChildren()) named(child, model, remotes);
    }

    /** Surefire chooses these as the tests start, by its own version and by what is on their class path. */
    void providers(String surefire, Map<String, String> classPath, List<RemoteRepository> remotes) {
        List<String> wanted = new ArrayList<>();
        for (String provider : PROVIDERS) wanted.add(SUREFIRE + "surefire-" + provider + ":" + surefire);
        String platform = classPath.get("org.junit.platform:junit-platform-commons");
        String jupiter = classPath.get("org.junit.jupiter:junit-jupiter-api");
        if (platform != null) wanted.add("org.junit.platform:junit-platform-launcher:" + platform);
        if (jupiter != null) wanted.add("org.junit.jupiter:junit-jupiter-engine:" + jupiter);
        if (jupiter != null && classPath.containsKey("junit:junit")) wanted.add("org.junit.vintage:junit-vintage-engine:" + jupiter);
        for (String coordinates : wanted) resolve(new DefaultArtifact(coordinates), remotes, false);
    }

    void resolve(Artifact artifact, List<RemoteRepository> remotes, boolean isRequired) {
        CollectRequest request = new CollectRequest(new org.eclipse.aether.graph.Dependency(artifact, null), remotes);
        if (asked.add(artifact.toString())) resolve(request, artifact.toString(), isRequired);
    }

    /** The version of each `group:artifact` that it led to. Empty if anything is missing. */
    Map<String, String> resolve(CollectRequest request, String what, boolean isRequired) {
        Map<String, String> versions = new HashMap<>();
        try {
            DependencyRequest files = new DependencyRequest(request, (node, parents) -> node.getDependency() == null || !node.getDependency().getScope().equals("system"));
            for (ArtifactResult it : system.resolveDependencies(session, files).getArtifactResults()) {
                versions.put(key(it.getArtifact()), it.getArtifact().getVersion());
            }
        } catch (DependencyResolutionException error) {
            if (isRequired) {
                failed = true;
                Throwable cause = error;
                while (cause.getCause() != null) cause = cause.getCause();
                System.out.println("Cannot download " + what + ": " + error.getMessage() + ": " + cause.getMessage());
            }
        }
        return versions;
    }

    static String text(Xpp3Dom parent, String name, String otherwise) {
        Xpp3Dom child = parent.getChild(name);
        return child == null || child.getValue() == null ? otherwise : child.getValue().trim();
    }

    static String key(Artifact artifact) {
        return artifact.getGroupId() + ":" + artifact.getArtifactId();
    }

    org.eclipse.aether.graph.Dependency convert(Dependency dependency) {
        return RepositoryUtils.toDependency(dependency, session.getArtifactTypeRegistry());
    }

    RemoteRepository remote(String id, String url) {
        return new RemoteRepository.Builder(id, "default", urls.getOrDefault(id, url)).build();
    }

    /** The operator's repositories and the public one come first. */
    List<RemoteRepository> remotes(List<Repository> declared) {
        Map<String, RemoteRepository> remotes = new LinkedHashMap<>();
        for (String id : urls.keySet()) remotes.put(id, remote(id, null));
        for (Repository it : declared) remotes.putIfAbsent(it.getId(), remote(it.getId(), it.getUrl()));
        return new ArrayList<>(remotes.values());
    }

    @Override
    public Model findModel(Artifact artifact) {
        Model model = reactor.get(key(artifact));
        return model != null && model.getVersion().equals(artifact.getBaseVersion()) ? model : null;
    }

    /** A module's jar is not built yet, and its POM stands for it. */
    @Override
    public File findArtifact(Artifact artifact) {
        return findModel(artifact) == null ? null : findModel(artifact).getPomFile();
    }

    @Override
    public List<String> findVersions(Artifact artifact) {
        Model model = reactor.get(key(artifact));
        return model == null ? Collections.emptyList() : Collections.singletonList(model.getVersion());
    }

    @Override
    public WorkspaceRepository getRepository() {
        return new WorkspaceRepository("reactor", "reactor");
    }

    /** Finds parents and imported POMs. */
    class Poms implements ModelResolver {
        final List<Repository> declared = new ArrayList<>();

        @Override
        public ModelSource2 resolveModel(String group, String name, String version) throws UnresolvableModelException {
            File own = files.get(group + ":" + name);
            try {
                Artifact pom = new DefaultArtifact(group, name, "pom", version);
                if (own != null && pom.isSnapshot()) return new FileModelSource(own);
                return new FileModelSource(system.resolveArtifact(session, new ArtifactRequest(pom, remotes(declared), null)).getArtifact().getFile());
            } catch (ArtifactResolutionException error) {
                if (own != null) return new FileModelSource(own);
                throw new UnresolvableModelException(error.getMessage(), group, name, version, error);
            }
        }

        @Override
        public ModelSource2 resolveModel(Parent it) throws UnresolvableModelException {
            return resolveModel(it.getGroupId(), it.getArtifactId(), it.getVersion());
        }

        @Override
        public ModelSource2 resolveModel(Dependency it) throws UnresolvableModelException {
            return resolveModel(it.getGroupId(), it.getArtifactId(), it.getVersion());
        }

        @Override
        public void addRepository(Repository repository) {
            declared.add(repository);
        }

        @Override
        public void addRepository(Repository repository, boolean replace) {
            declared.add(replace ? 0 : declared.size(), repository);
        }

        @Override
        public ModelResolver newCopy() {
            Poms copy = new Poms();
            copy.declared.addAll(declared);
            return copy;
        }
    }
}
